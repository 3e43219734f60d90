"""Arrays in, arrays out: nothing here knows a name, a label or PyMC."""
