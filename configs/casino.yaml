description: >-
  A hidden Markov model: how many rolls does it take to catch a casino that now and then switches
  to a loaded die?
seed: 1
model: {file: ../experiments/casino.py, args: {rolls: $rolls}}
sweep: {rolls: [10, 30, 100, 300]}
