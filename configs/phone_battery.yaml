# The symptom raises the chance of a fault only to 0.004:
#   bayessim classify configs/phone_battery.yaml --query symptom=yes
# Bayes error: 0.001.
description: >-
  One phone in a thousand has a battery fault, 40% of those show a symptom, and 10% of all phones
  show it.
seed: 1
classes:
  fault:
    prior: 0.001
    features:
      symptom: {dist: Bernoulli, p: 0.4}
  sound:
    prior: 0.999
evidence: {symptom: 0.1}  # P(symptom), in place of P(symptom | sound)
