"""A problem as the arrays that a picture of it needs, so that saved results can be drawn alone."""

from bayessim.analysis.views.line import line_view
from bayessim.analysis.views.plane import plane_view

__all__ = ["line_view", "plane_view"]
