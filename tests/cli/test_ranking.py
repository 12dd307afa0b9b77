"""--prune-threshold, predict --top-k and inspect."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import dump_svmlight_file

from swiftmargin import load_model
from tests.estimators.problems import make_classes


def write_data(kind):
    X, y = make_classes(kind)
    dump_svmlight_file(X, y, "rows.svm", zero_based=False, multilabel=kind == "multilabel")
    return X, y


def test_top_k_precision(command):
    X, y = write_data("multilabel")
    command("train rows.svm model --prune-threshold 0.1 --class-weight balanced")
    labels, scores = load_model("model").predict_top_k(X, 2)
    summary = command.run_json("predict rows.svm model out --top-k 2")
    assert_array_equal(np.loadtxt("out", delimiter=","), labels)
    hits = np.take_along_axis(y, labels, axis=1)
    assert_allclose(summary["precision_at_k"], [hits[:, 0].mean(), hits.mean()])

    assert "Precision at 2 = " in command("predict rows.svm model out --top-k 2 --scores")
    pairs = np.loadtxt(Path("out").read_text().replace(":", " ").splitlines())
    assert_array_equal(pairs[:, ::2], labels)
    assert_allclose(pairs[:, 1::2], scores, atol=1e-12)


@pytest.mark.parametrize("kind", ["binary", "multiclass"])
def test_top_k_accuracy(command, kind):
    _, y = write_data(kind)
    command("train -s 0 rows.svm model --prune-threshold 0.1")
    accuracy = command.run_json("predict rows.svm model out")["accuracy"]
    accuracies = command.run_json(f"predict rows.svm model out --top-k {y.max() + 1}")[
        "accuracy_at_k"
    ]
    assert (accuracies[0], accuracies[-1]) == (accuracy, 1)
    assert "exceeds the model's" in command.run_failing("predict rows.svm model --top-k 5")
    assert "--probabilities" in command.run_failing("predict rows.svm model --top-k 1 -b 1")


@pytest.mark.parametrize("flags", ["", "--prune-threshold 0.1", "--format liblinear"])
def test_inspect(command, flags):
    write_data("multiclass")
    command(f"train rows.svm model {flags}")
    model, summary = load_model("model").densify(), command.run_json("inspect model --top 3")
    rows, columns = np.unravel_index(np.argsort(-abs(model.coef_), axis=None)[:3], (4, 10))
    assert summary["largest_weights"] == [
        {"label": row, "feature": column + 1, "weight": model.coef_[row, column]}
        for row, column in zip(rows, columns, strict=True)
    ]
    assert summary["n_nonzero"] == np.count_nonzero(model.coef_)
    assert summary["n_bytes"] == Path("model").stat().st_size
    assert summary["gap"] == (None if "liblinear" in flags else model.gap_.max())
    assert ("were pruned" in command("inspect model")) == ("prune" in flags)


@pytest.mark.parametrize(
    "flags", ["--loss squared", "--perceptron", "--search", "--l1-ratio 1 -c 1e-9"]
)
def test_inspect_other_estimators(command, flags):
    write_data("binary")
    command(f"train rows.svm model {flags}")
    assert "1 problem x 10 features" in command("inspect model")
