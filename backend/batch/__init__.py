"""Many captures on a Dask cluster."""
