"""The methods of Vaswani, Bach and Schmidt (2019), on linear models or user-defined objectives."""
