"""A problem as the arrays that a picture of it needs, so that saved results can be drawn alone."""

from bayessim.figure_data.line import line_view
from bayessim.figure_data.plane import plane_view

__all__ = ["line_view", "plane_view"]
