"""Real tables: reading them, Bayes' theorem on them, populations fitted to them, their headroom.

Import from the subpackages: `reading` needs neither scikit-learn nor PyMC.
"""
