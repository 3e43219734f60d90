"""Populations in which some values are missing, at random or by class."""
