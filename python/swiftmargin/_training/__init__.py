"""Options, results and calls into the core for penalized fits."""
