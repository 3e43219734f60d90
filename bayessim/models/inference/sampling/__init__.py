"""Importance sampling, for latents that no exact method or grid can integrate out."""
