# Breiman's waveform. The blend is latent and is integrated out. Bayes error: 0.132933.
seed: 1
model:
  file: ../experiments/waveform.py
  function: build
  label: y
  features: [x]
  args: {noise: 1}
simulation: {draws: 2e5}
