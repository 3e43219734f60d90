# The segments are top, upper left, upper right, middle, lower left, lower right and bottom.
# Source: Breiman, Friedman, Olshen & Stone (1984), Classification and Regression Trees, section 2.6.
# Bayes error: 0.25997752.
description: LED-7 is a digit on a seven-segment display, each segment wrong one time in ten.
seed: 1
classes:
  zero:  {features: {lit: {dist: Bernoulli, p: [0.9, 0.9, 0.9, 0.1, 0.9, 0.9, 0.9]}}}
  one:   {features: {lit: {dist: Bernoulli, p: [0.1, 0.1, 0.9, 0.1, 0.1, 0.9, 0.1]}}}
  two:   {features: {lit: {dist: Bernoulli, p: [0.9, 0.1, 0.9, 0.9, 0.9, 0.1, 0.9]}}}
  three: {features: {lit: {dist: Bernoulli, p: [0.9, 0.1, 0.9, 0.9, 0.1, 0.9, 0.9]}}}
  four:  {features: {lit: {dist: Bernoulli, p: [0.1, 0.9, 0.9, 0.9, 0.1, 0.9, 0.1]}}}
  five:  {features: {lit: {dist: Bernoulli, p: [0.9, 0.9, 0.1, 0.9, 0.1, 0.9, 0.9]}}}
  six:   {features: {lit: {dist: Bernoulli, p: [0.9, 0.9, 0.1, 0.9, 0.9, 0.9, 0.9]}}}
  seven: {features: {lit: {dist: Bernoulli, p: [0.9, 0.1, 0.9, 0.1, 0.1, 0.9, 0.1]}}}
  eight: {features: {lit: {dist: Bernoulli, p: [0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 0.9]}}}
  nine:  {features: {lit: {dist: Bernoulli, p: [0.9, 0.9, 0.9, 0.9, 0.1, 0.9, 0.9]}}}
classifiers:
  naive_bayes: {alpha: 1}
  lda: {}
training: {sizes: [200], replications: 100}
