# Five latent variables: the Bayes error is bracketed from both sides by simulation.
seed: 1
model:
  file: ../experiments/hierarchical.py
  function: build
  label: y
  features: [readings]
simulation: {draws: 1e5}
