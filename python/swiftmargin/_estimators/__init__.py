"""The scikit-learn estimators, which adapt the training pipeline."""
