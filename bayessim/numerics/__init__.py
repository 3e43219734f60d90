"""Arrays in, arrays out: nothing here knows a name, a label or PyMC."""

import numpy as np

# Freeing one large block makes glibc keep freed memory from then on. Otherwise it returns each
# middling array to the system, and the page faults take longer than the arithmetic.
np.empty(30 * 2**20, dtype=np.uint8)
