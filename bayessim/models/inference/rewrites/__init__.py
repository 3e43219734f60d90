"""Other graphs for the same distribution, in which the latents are easier to integrate out."""
