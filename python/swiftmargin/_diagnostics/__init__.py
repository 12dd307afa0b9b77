"""Tests whether a linear model can interpolate the data, and bounds the growth constants."""
