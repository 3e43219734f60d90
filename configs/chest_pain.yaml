# The network and its numbers are invented for teaching. It needs the extra `networks`.
description: >-
  A diagnostic network for chest pain: how well can eight findings tell its four causes apart, and
  which of them matter?
seed: 1
network: {file: ../experiments/data/chest_pain.bif, label: Cause}
costs: # sending a sick person home is dearest
  benign: {coronary: 1, embolism: 1, pneumonia: 1}
  coronary: {benign: 20, embolism: 5, pneumonia: 10}
  embolism: {benign: 15, coronary: 4, pneumonia: 10}
  pneumonia: {benign: 5, coronary: 3, embolism: 3}
classifiers: [naive_bayes]
training: {sizes: [100, 1000, 10000], replications: 40}
analysis: {features: true}
