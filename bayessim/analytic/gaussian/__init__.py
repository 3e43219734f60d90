"""Methods for classes that are Gaussian or mixtures of Gaussians."""
