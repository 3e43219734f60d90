"""Integrating latent variables out of a model, which leaves the density of its features.

Read from the outside in. A `distribution` is a product of independent groups of features. A `group`
is a weighted sum of `branches`. For each branch, `integration` chooses a method: a closed form,
`elimination`, `quadrature` or `sampling`. The last three start from one of the `likelihoods`.

Arrays have their cases on the last axis. `work` is a rough time for one case, in nanoseconds.
"""
