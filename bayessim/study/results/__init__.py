"""The groups of a study's results, and the file and folder that hold them."""
