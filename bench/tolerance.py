"""Check that the default ``tol`` costs no held-out accuracy or AUC, for C from 1e-6 to 1e3.

Each default fit is compared with one at ``tol=1e-12`` on a random subsample. Differences are in
percentage points, default minus reference; the exit status is 1 if any exceeds 0.5 in magnitude.
"""

import argparse
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.metrics import roc_auc_score

from bench.generated import LabeledData, Matrix
from bench.workloads import Source
from swiftmargin import LinearClassifier

TRAINING_ROWS = {"imdb": 2000, "news20": 500, "a9a": 3000, "protein": 5000, "covtype": 1500}
TEST_ROWS = {"imdb": 4000, "news20": 2000, "a9a": 8000, "protein": 20_000, "covtype": 4000}
MAX_CLASSES = 7
LOSSES = ("squared_hinge", "hinge", "logistic")
C_VALUES = np.logspace(-6, 3, 10)
METRICS = ("accuracy", "AUC")
# The pass limit bounds the run time where the hinge cannot reach this tolerance.
REFERENCE_OPTIONS: dict[str, Any] = {"tol": 1e-12, "max_passes": 3000}
MAX_DIFFERENCE = 0.5


@dataclass(frozen=True)
class Comparison:
    C: float
    differences: NDArray[np.floating]
    """For each of ``METRICS``."""
    reference_gap: float
    description: str


def split_data(source: Source, name: str) -> tuple[LabeledData, LabeledData]:
    X, y = source.load(name)
    rows = np.random.default_rng(0).permutation(np.flatnonzero(y < MAX_CLASSES))
    rows = rows[: TRAINING_ROWS[name] + TEST_ROWS[name]]
    X, y, count = X[rows], y[rows], TRAINING_ROWS[name]
    if issparse(X):
        X = X[:, X[:count].count_nonzero(axis=0) >= 2]  # As min_df=2; it shortens the tight fits.
        X.sort_indices()
    return (X[:count], y[:count]), (X[count:], y[count:])


def compute_metrics(model: LinearClassifier, X: Matrix, y: np.ndarray) -> NDArray[np.floating]:
    """Return the accuracy and the mean one-vs-rest AUC, in percent."""
    scores = model.decision_function(X)
    is_positive = y == model.classes_[1] if scores.ndim == 1 else y[:, None] == model.classes_
    return np.array([100 * model.score(X, y), 100 * roc_auc_score(is_positive, scores)])


def compare_fits(loss: str, C: float, training: LabeledData, test: LabeledData) -> Comparison:
    with warnings.catch_warnings(action="ignore"):  # The description has both gaps.
        default = LinearClassifier(loss, C=C).fit(*training)
        reference = LinearClassifier(loss, C=C, **REFERENCE_OPTIONS).fit(*training)
    metrics = [compute_metrics(model, *test) for model in (default, reference)]
    description = "; ".join(
        f"{name} accuracy {accuracy:.2f}, AUC {auc:.2f}, gap {model.gap_.max():.1e}"
        for name, model, (accuracy, auc) in zip(
            ("default", "reference"), (default, reference), metrics, strict=True
        )
    )
    return Comparison(C, metrics[0] - metrics[1], reference.gap_.max(), description)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Source.add_arguments(parser)
    parser.add_argument("--sets", nargs="+", choices=TRAINING_ROWS, default=list(TRAINING_ROWS))
    parser.add_argument("--losses", nargs="+", choices=LOSSES, default=LOSSES)
    arguments = parser.parse_args()
    source = Source.from_arguments(arguments)
    columns = [f"Largest {metric} difference" for metric in METRICS]
    print("Data", "Loss", *columns, "Largest reference gap", sep=" | ")
    failure_count = 0
    for name in arguments.sets:
        training, test = split_data(source, name)
        for loss in arguments.losses:
            comparisons = [compare_fits(loss, C, training, test) for C in C_VALUES]
            differences = np.array([comparison.differences for comparison in comparisons])
            cells = [
                f"{differences[index, metric]:+.2f} at C={C_VALUES[index]:g}"
                for metric, index in enumerate(abs(differences).argmax(axis=0))
            ]
            cells.append(f"{max(comparison.reference_gap for comparison in comparisons):.0e}")
            print(source.get_label(name), loss, *cells, sep=" | ", flush=True)
            for comparison in comparisons:
                if abs(comparison.differences).max() > MAX_DIFFERENCE:
                    failure_count += 1
                    print(f"  C={comparison.C:g}: {comparison.description}", flush=True)
    print(f"{failure_count} fits differ by more than {MAX_DIFFERENCE} points.")
    raise SystemExit(failure_count > 0)


if __name__ == "__main__":
    main()
