"""Run and read PyTensor graphs of one case, for many cases at once.

`folding` works out everything in a graph that is not random, and `program` runs the rest node by
node on NumPy arrays whose last axis counts the cases. Compiling with PyTensor's Numba backend takes
seconds for each new model and runs no faster, since every node here is already a vectorised loop.
`internals` holds all that we assume about the two libraries.
"""
