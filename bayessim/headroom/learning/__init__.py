"""The learners of the stack, and the forms in which they are shown a table."""
