"""How good can a classifier be on this problem, and how far is mine from that?"""

import lazy_loader

from bayessim.caches import use_writable_caches

__version__ = "0.2.0"

use_writable_caches()  # before any library is loaded

# Names load on first use, so that importing the package costs neither PyMC nor scikit-learn.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
