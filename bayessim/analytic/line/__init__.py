"""Methods for one column of any family."""
