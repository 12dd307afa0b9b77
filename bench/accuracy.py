"""Compare accuracy and log loss with scikit-learn's, on the official splits of imdb and news20.

Both libraries use their defaults, with C = 1. The vocabulary and the IDF come from all the rows.
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC

from bench.workloads import Source
from swiftmargin import LinearClassifier

TRAINING_ROWS = {"imdb": 25_000, "news20": 11_314}
MODEL_PAIRS: dict[str, Callable[[], tuple[Any, Any]]] = {
    "squared_hinge": lambda: (LinearClassifier(), LinearSVC()),
    "hinge": lambda: (LinearClassifier("hinge"), LinearSVC(loss="hinge")),
    "logistic": lambda: (LinearClassifier("logistic"), OneVsRestClassifier(LogisticRegression())),
    "calibrated": lambda: (LinearClassifier(probability=True), CalibratedClassifierCV(LinearSVC())),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Source.add_arguments(parser)
    parser.add_argument("--sets", nargs="+", choices=TRAINING_ROWS, default=list(TRAINING_ROWS))
    parser.add_argument("--models", nargs="+", choices=MODEL_PAIRS, default=list(MODEL_PAIRS))
    arguments = parser.parse_args()
    source = Source.from_arguments(arguments)
    print("Data | Model | Accuracy | scikit-learn's | Log loss | scikit-learn's")
    for name in arguments.sets:
        X, y = source.load(name)
        n_training = TRAINING_ROWS[name] if source.is_real(name) else len(y) // 2
        X_train, X_test = X[:n_training], X[n_training:]
        for pair in arguments.models:
            models = [model.fit(X_train, y[:n_training]) for model in MODEL_PAIRS[pair]()]
            cells = [f"{np.mean(model.predict(X_test) == y[n_training:]):.2%}" for model in models]
            for model in models:
                if hasattr(model, "predict_proba"):
                    loss = log_loss(
                        y[n_training:], model.predict_proba(X_test), labels=model.classes_
                    )
                    cells.append(f"{loss:.4f}")
            print(source.get_label(name), pair, *cells, sep=" | ", flush=True)


if __name__ == "__main__":
    main()
