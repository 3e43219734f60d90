"""Integrating latent variables out of a model, which leaves the density of its features."""
