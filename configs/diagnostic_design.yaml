# The diseases and all their numbers are invented for bayessim.
description: >-
  Three rare diseases hide among healthy people: how well can two lab values and a symptom find
  them, what is each worth, and how much do wrong prevalences and costs matter?
seed: 1
classes:
  healthy:
    prior: 0.94
    features:
      enzyme: {dist: LogNormal, mu: 3.2, sigma: 0.35}
      antibody: {dist: LogNormal, mu: 1.0, sigma: 0.45}
      fever: {dist: Bernoulli, p: 0.05}
  hepatic:
    prior: 0.03
    features:
      enzyme: {dist: LogNormal, mu: 4.5, sigma: 0.45}
      antibody: {dist: LogNormal, mu: 1.1, sigma: 0.5}
      fever: {dist: Bernoulli, p: 0.3}
  immune:
    prior: 0.02
    features:
      enzyme: {dist: LogNormal, mu: 3.3, sigma: 0.4}
      antibody: {dist: LogNormal, mu: 2.6, sigma: 0.5}
      fever: {dist: Bernoulli, p: 0.4}
  septic:
    prior: 0.01
    features:
      enzyme: {dist: LogNormal, mu: 4.2, sigma: 0.5}
      antibody: {dist: LogNormal, mu: 2.3, sigma: 0.55}
      fever: {dist: Bernoulli, p: 0.9}
costs: # sending a sick person home is dearest; a referral costs the same for everyone
  healthy: {hepatic: 5, immune: 5, septic: 8, refer: 2}
  hepatic: {healthy: 40, immune: 10, septic: 8, refer: 2}
  immune: {healthy: 30, hepatic: 10, septic: 8, refer: 2}
  septic: {healthy: 100, hepatic: 20, immune: 20, refer: 2}
classifiers: [lda, naive_bayes, logistic]
training: {sizes: [1000, 3000, 10000], replications: 40}
analysis:
  positive: [hepatic, immune, septic]
  roc: true
  false_alarm: 0.05
  minimax: true
  prevalence: true
  cost_ratio: true
  reject: true
  features: true
