"""Writes one fixture of each kind of stored file with the installed release of swiftmargin.

Usage: python -m tests.compatibility.write_fixtures

The output directory is named after the release, and an existing one is never overwritten.
"""

import json
import pickle
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

import swiftmargin
from swiftmargin import (
    AcceleratedPerceptron,
    LinearClassifier,
    LinearClassifierCV,
    LinearRegressor,
    load_model,
    save_model,
)
from tests.compatibility.snapshot import add_feature_names, take_snapshot

FEATURE_NAMES = ["length", "link count", "$array", "größe"]
COMMANDS = {
    "cli_classifier": ("classes", "-c 2 --probability"),
    "cli_liblinear_flags": ("classes", "-s 0 -B 1 -w1 2"),
    "cli_search": ("classes", "--Cs 0.1,1 -v 3"),
    "cli_regressor": ("real", "--loss squared_epsilon_insensitive -p 0.2"),
    "cli_regressor_search": ("real", "--loss squared --Cs 0.1,1"),
    "cli_multilabel": ("multilabel", "--loss hinge"),
    "cli_perceptron": ("classes", "--perceptron"),
    "cli_liblinear_format": ("classes", "-s 2 -B 1 --format liblinear"),
}


def generate_inputs():
    rng = np.random.default_rng(0)
    codes = np.arange(30) % 3
    X = (6 * np.eye(3, 4)[codes] + rng.normal(size=(30, 4))).round(3)
    real = (X @ [1, -2, 0.5, 0] + rng.normal(size=30)).round(3)
    return {
        "X": X,
        "X_test": (3 * rng.normal(size=(5, 4))).round(3),
        "classes": codes,
        "binary": codes == 1,
        "strings": np.array(["ham", "späm", "a b"])[codes],
        "multilabel": np.column_stack([codes != 0, codes != 1, codes == 0]).astype(np.int64),
        "real": real,
        "multioutput": np.column_stack([real, -X[:, 0]]),
    }


def fit_estimators(inputs):
    """Yield (fixture name, name of the target in ``inputs``, fitted estimator)."""
    X = inputs["X"]
    for name, target, estimator in (
        ("binary", "binary", LinearClassifier("hinge", C=0.5, class_weight={True: 2.0})),
        ("logistic", "classes", LinearClassifier("logistic", intercept_scaling=2.0)),
        ("calibrated", "strings", LinearClassifier(probability=True, class_weight="balanced")),
        ("multilabel", "multilabel", LinearClassifier(probability=True, fit_intercept=False)),
        ("warm_start", "classes", LinearClassifier(solver="dual", warm_start=True)),
        ("search", "strings", LinearClassifierCV(Cs=[0.1, 1], cv=3, scoring="f1_macro")),
        ("search_calibrated", "binary", LinearClassifierCV(Cs=3, probability=True)),
        ("regressor", "real", LinearRegressor(C=3, solver="dual", warm_start=True)),
        ("multioutput", "multioutput", LinearRegressor("squared_epsilon_insensitive")),
        ("perceptron", "strings", AcceleratedPerceptron()),
        ("perceptron_multilabel", "multilabel", AcceleratedPerceptron(max_passes=500)),
    ):
        yield name, target, estimator.fit(X, inputs[target])
    frame, labels = pd.DataFrame(X, columns=FEATURE_NAMES), inputs["strings"]
    yield "feature_names", "strings", LinearClassifier().fit(frame, pd.Series(labels))
    stream = AcceleratedPerceptron(random_state=3)
    yield "stream", "strings", stream.partial_fit(X, labels, classes=labels).partial_fit(X, labels)


def write_svmlight(path, X, y, first_index):
    with path.open("w") as file:
        for row, label in zip(X, y, strict=True):
            labels = ",".join(map(str, np.flatnonzero(label))) if np.ndim(label) else label
            entries = (f"{index}:{value}" for index, value in enumerate(row, first_index))
            print(labels, *entries, file=file)


def run_command(*arguments):
    subprocess.run([sys.executable, "-m", "swiftmargin", *map(str, arguments), "-q"], check=True)


def main():
    directory = Path(__file__).with_name(f"release-{swiftmargin.__version__}")
    directory.mkdir()
    inputs = generate_inputs()
    np.savez(directory / "inputs.npz", **inputs)
    expected = {}

    def record(file_name, target, estimator):
        expected[file_name] = {"target": target} | take_snapshot(estimator, inputs["X_test"])
        if hasattr(estimator, "n_samples_seen_") and target != "multilabel":
            X = add_feature_names(estimator, inputs["X"])
            expected[file_name]["resumed_coef"] = estimator.partial_fit(
                X, inputs[target]
            ).coef_.tolist()

    def write_pickle(name, target, estimator):
        (directory / f"{name}.pickle").write_bytes(pickle.dumps(estimator))
        record(f"{name}.pickle", target, estimator)

    for name, target, estimator in fit_estimators(inputs):
        path = directory / f"{name}.model"
        save_model(estimator, path, zero_based=True if name == "binary" else "auto")
        record(path.name, target, load_model(path))
        if name in ("binary", "warm_start", "stream"):
            write_pickle(f"loaded_{name}", target, load_model(path))
        if name == "search":
            joblib.dump(estimator, directory / "search.joblib")
            record("search.joblib", target, estimator)
        write_pickle(name, target, estimator)
    write_pickle("unfitted_classifier", "classes", LinearClassifier("hinge", C=2))
    write_pickle("unfitted_search", "classes", LinearClassifierCV(Cs=2))
    write_pickle("unfitted_regressor", "real", LinearRegressor(C=2))
    write_pickle("unfitted_perceptron", "classes", AcceleratedPerceptron(max_passes=50))

    for target, first_index in (("classes", 1), ("real", 0), ("multilabel", 1)):
        write_svmlight(directory / f"{target}.svm", inputs["X"], inputs[target], first_index)
        run_command("convert", directory / f"{target}.svm", directory / f"{target}.store")
    for name, (target, flags) in COMMANDS.items():
        data, path = directory / f"{target}.svm", directory / f"{name}.model"
        run_command("train", *flags.split(), data, path)
        run_command("predict", data, path, path.with_suffix(".predictions"))
        record(path.name, target, load_model(path))
    lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in expected.items())
    (directory / "expected.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
