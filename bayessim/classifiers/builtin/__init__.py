"""Our own classifiers: the textbook definitions, each fitted to a stack of training sets."""
