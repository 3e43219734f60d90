# Bayes error: 0.132933.
description: >-
  Breiman's waveform blends two of three waves, by a latent amount that is integrated out.
seed: 1
model:
  file: ../experiments/waveform.py
  function: build
  label: y
  features: [x]
  args: {noise: 1}
simulation: {draws: 2e5}
