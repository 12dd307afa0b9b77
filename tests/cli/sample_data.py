"""Small data files, written without the library."""

import sys
from pathlib import Path

import numpy as np

COMMAND = [sys.executable, "-m", "swiftmargin"]


def write_rows(name, X, labels, base=1):
    lines = (
        " ".join([str(label), *(f"{j + base}:{x!r}" for j, x in enumerate(row) if x)])
        for row, label in zip(X.tolist(), labels, strict=True)
    )
    Path(name).write_text("\n".join(lines) + "\n")


def write_classification_data(name, classes=(-1, 1), *, seed=0, base=1, n_rows=150):
    """Overlapping classes, which first appear in the order given. The last row is empty."""
    centers = np.random.default_rng(100).normal(0.5, 1, size=(len(classes), 6))
    rng = np.random.default_rng(seed)
    codes = np.arange(n_rows) % len(classes)
    X = (centers[codes] + rng.normal(size=(n_rows, 6))) * (rng.random((n_rows, 6)) < 0.8)
    X[-1] = 0
    y = np.array(classes)[codes]
    write_rows(name, X, y, base)
    return X, y


def write_regression_data(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 5))
    y = X @ np.arange(5) + 3 + rng.normal(size=120)
    write_rows(name, X, y)
    return X, y
