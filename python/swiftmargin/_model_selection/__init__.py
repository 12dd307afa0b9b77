"""Folds, regularization paths, metrics, calibration, and the pipeline that combines them."""
