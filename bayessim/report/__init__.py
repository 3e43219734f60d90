"""Saved results as rows, text and pages."""
