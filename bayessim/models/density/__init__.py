"""The densities of single variables, given their parents."""
