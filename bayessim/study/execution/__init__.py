"""Running a study's tasks: keys, the store, and executors here or on Dask."""
