description: Five latent variables lie behind the readings, and the oracle must integrate them out.
seed: 1
model:
  file: ../experiments/hierarchical.py
  function: build
  label: y
  features: [readings]
simulation: {draws: 1e5}
