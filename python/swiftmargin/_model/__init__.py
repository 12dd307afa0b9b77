"""The fitted linear model and its link functions."""
