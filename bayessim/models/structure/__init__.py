"""What a graph shows of the form of the class densities: all that analytic methods see."""
