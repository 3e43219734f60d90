"""Two classes with independent features: the difference of their scores is a sum."""
