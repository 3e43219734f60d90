"""Run and read PyTensor graphs of one case, for many cases at once.

A graph runs node by node on NumPy arrays whose last axis counts the cases. Compiling it with
PyTensor's Numba backend takes seconds for each new model and runs no faster, since every node
here is already a vectorised loop.
"""
