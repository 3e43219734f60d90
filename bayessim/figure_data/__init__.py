"""A problem as the arrays that a picture of it needs, so that saved results can be drawn alone."""

from bayessim.figure_data.densities import density_data
from bayessim.figure_data.regions import region_data
from bayessim.figure_data.table_fit import table_fit_data

__all__ = ["density_data", "region_data", "table_fit_data"]
