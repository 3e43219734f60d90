"""`results.nc`: a DataTree with a format version, and no pickles."""

import io
import os
from pathlib import Path

import h5netcdf
import xarray as xr

from bayessim.core import InputError

FORMAT_VERSION = 1
RESULTS_FILE = "results.nc"


def to_bytes(tree: xr.DataTree) -> bytes:
    """Built in memory, because HDF5 does not recover from a failed write to disk."""
    buffer = io.BytesIO()
    # Not `to_netcdf`: while a Dask client is open, it asks the cluster for a lock on the buffer.
    with h5netcdf.File(buffer, "w") as file:
        for node in tree.subtree:
            group = file if node.is_root else file.create_group(node.path)
            node.to_dataset(inherit=False).dump_to_store(xr.backends.H5NetCDFStore(group))
    return buffer.getvalue()


def read_tree(path: str | os.PathLike[str]) -> xr.DataTree:
    """The saved results of a run, from its folder or its `results.nc`, read fully into memory."""
    file = Path(path, RESULTS_FILE) if os.path.isdir(path) else Path(path)
    if not os.path.isfile(file):
        raise InputError(f"There is no {file}; give the folder that `bayessim run` wrote.")
    try:
        with xr.open_datatree(file, engine="h5netcdf") as opened:
            version = int(opened.attrs["format_version"])
            tree = opened.load()
    except Exception as error:  # a damaged HDF5 file raises errors of many types
        remedy = "run the config again, which reuses the finished tasks"
        raise InputError(f"{file} is damaged or is not from bayessim; {remedy}.") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{file} has format version {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade bayessim."
        )
    return tree
