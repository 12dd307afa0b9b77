"""Data files and model files. This package does not import scikit-learn."""
