"""Checks and conversions of parameters, arrays and targets."""
