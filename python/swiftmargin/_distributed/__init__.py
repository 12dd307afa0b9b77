"""Fits and predictions on Dask arrays. This module does not import Dask; its submodules do."""
