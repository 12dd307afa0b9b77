"""Compares the commands with the estimators on the same data."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_score

from swiftmargin import (
    AcceleratedPerceptron,
    LinearClassifier,
    LinearClassifierCV,
    LinearRegressor,
    check_growth,
    load_model,
    load_svmlight,
    save_model,
)
from swiftmargin._cli import predictor
from swiftmargin._io import store
from tests.cli.sample_data import write_classification_data, write_regression_data, write_rows


@pytest.mark.parametrize("classes", [(1, 2), (1234567, -3, 2**53)])
@pytest.mark.parametrize(
    ("flags", "parameters"),
    [
        ("", {}),
        (
            "--loss logistic -c 0.3 --no-intercept",
            {"loss": "logistic", "C": 0.3, "fit_intercept": False},
        ),
        ("--probability --solver newton", {"probability": True, "solver": "newton"}),
        ("-B 2 --class-weight balanced", {"intercept_scaling": 2, "class_weight": "balanced"}),
        ("-s 2 -B 1 -R", {}),
    ],
)
def test_train_matches_estimator(command, classes, flags, parameters):
    X, y = write_classification_data("train", classes, n_rows=151)
    X_test, y_test = write_classification_data("test", classes, seed=1)
    expected = LinearClassifier(tol=1e-12, **parameters).fit(X, y)

    command(f"train train {flags} model --tol 1e-12")
    summary = command.run_json("predict test model out")

    loaded = load_model("model")
    assert loaded.get_params() == expected.get_params()
    assert_allclose(loaded.coef_, expected.coef_, atol=1e-4)
    assert Path("out").read_text().split() == list(map(str, expected.predict(X_test)))
    assert summary["accuracy"] == expected.score(X_test, y_test) > 0.6


@pytest.mark.parametrize(("classes", "header"), [((-1, 1), "1 -1"), ((5, 3, 4), "3 4 5")])
def test_score_and_probability_columns(command, monkeypatch, classes, header):
    monkeypatch.setattr(predictor, "SCORES_PER_BATCH", 21)
    X, y = write_classification_data("data", classes)
    command("train --probability data")
    model = load_model("data.model")
    order = np.searchsorted(model.classes_, list(map(int, header.split())))
    for flag, columns in (
        ("--scores", (X @ model.coef_.T + model.intercept_)),
        ("--probabilities", model.predict_proba(X)[:, order]),
    ):
        status, out, err = command.run(f"predict {flag} data data.model")
        first, *lines = out.splitlines()
        assert (status, first) == (0, f"labels {header}")
        assert_allclose(np.loadtxt(lines), np.column_stack([model.predict(X), columns]), atol=1e-12)
        assert f"({np.sum(model.predict(X) == y)}/150)" in err


def test_regression_matches_ridge(command):
    X, y = write_regression_data("data")
    expected = Ridge(alpha=1 / (2 * 4)).fit(X, y).predict(X)
    command("train --loss squared -c 4 --tol 1e-12 data model")
    summary = command.run_json("predict data model out")
    assert isinstance(load_model("model"), LinearRegressor)
    assert_allclose(np.loadtxt("out"), expected, atol=1e-5)
    assert summary["mean_squared_error"] == pytest.approx(np.mean((expected - y) ** 2))
    assert summary["squared_correlation"] == pytest.approx(np.corrcoef(expected, y)[0, 1] ** 2)
    Path("data").write_text("1e300 1:1\n")
    assert command.run_json("predict data model out")["mean_squared_error"] is None


def test_multilabel(command):
    X = np.random.default_rng(0).normal(size=(60, 3))
    X += np.sign(X)
    lists = [",".join(np.array(["0", "7", "1000000000"])[row > 0]) for row in X]
    write_rows("data", X, lists)
    command("train data model")
    assert command.run_json("predict data model out")["accuracy"] == 1
    assert Path("out").read_text().splitlines() == lists
    assert [problem["label"] for problem in command.run_json("check data")["problems"]] == [
        0,
        7,
        10**9,
    ]


def test_perceptron(command):
    X = np.random.default_rng(0).normal(size=(80, 4))
    y = np.where(X[:, 0] > 0, 1, 0)
    X[:, 0] += 2 * y
    write_rows("data", X, y)
    assert command.run_json("train --perceptron data model")["separated"]
    assert command.run_json("train --perceptron -v 4 data")["accuracy"] > 0.9
    loaded = load_model("model")
    assert isinstance(loaded, AcceleratedPerceptron)
    assert loaded.score(X, y) == 1
    assert loaded.partial_fit(X, y).n_samples_seen_ == 160


def test_leave_one_out(command):
    X, y = write_classification_data("data", (1, 2, 3), n_rows=30)
    training_masks = ~np.eye(30, dtype=bool)
    fits = [LinearClassifier(tol=1e-10).fit(X[rows], y[rows]) for rows in training_masks]
    accuracy = np.mean([fit.predict(X[[i]])[0] == y[i] for i, fit in enumerate(fits)])
    out = command("train -q -v 30 --tol 1e-10 data")
    assert out == f"Cross Validation Accuracy = {100 * accuracy:g}%\n"

    X, y = write_regression_data("data")
    training_masks = ~np.eye(120, dtype=bool)
    errors = [
        Ridge(alpha=0.5).fit(X[rows], y[rows]).predict(X[~rows]) - y[~rows]
        for rows in training_masks
    ]
    summary = command.run_json("train -v 120 --loss squared --tol 1e-12 data")
    assert summary["mean_squared_error"] == pytest.approx(np.mean(np.square(errors)), rel=1e-5)
    assert [path.name for path in Path().iterdir()] == ["data"]


def test_search_refits_with_best_C(command):
    X, y = write_classification_data("data", n_rows=151)
    summary = command.run_json("train --Cs 1e-9,0.5 -v 3 --tol 1e-12 data model")
    loaded = load_model("model")
    assert isinstance(loaded, LinearClassifierCV)
    assert (summary["C"], loaded.C_, loaded.scores_.shape) == (0.5, 0.5, (3, 2))
    assert_allclose(loaded.coef_, LinearClassifier(C=0.5, tol=1e-12).fit(X, y).coef_, atol=1e-4)
    write_regression_data("data")
    assert (
        command.run_json("train --search --loss squared data model")["C"] == load_model("model").C
    )


def test_check_matches_check_growth(command):
    X, y = write_classification_data("data")
    summary = command.run_json("check --no-intercept data")
    assert summary["interpolates"] is False
    assert summary["L"] == pytest.approx(check_growth(X, y, fit_intercept=False).L)
    assert "interpolates  no" in command("check -q data")


def test_convergence_warning_names_flags(command):
    write_classification_data("data")
    assert "--max-passes=1" in command.run("train --max-passes 1 data").err
    summary = command.run_json("train --max-passes 1 data")
    assert not summary["converged"]
    assert len(summary["warnings"]) == 1
    assert command.run("train -q --max-passes 1 data") == (0, "", "")


@pytest.mark.parametrize("base", [0, 1])
@pytest.mark.parametrize("stored", [False, True])
def test_column_alignment(command, monkeypatch, base, stored):
    monkeypatch.setattr(store, "_BLOCK_ITEMS", 64)
    X, y = write_classification_data("train", base=base)
    Path("train").write_bytes(gzip.compress(Path("train").read_bytes()))
    if stored:
        command("convert train train.store")
    command(f"train train{'.store' * stored} model")
    model = load_model("model")
    assert model.zero_based_ == (base == 0)
    assert model.score(X, y) > 0.7
    X[:, 0] = 0
    for width, known_columns in ((3, X * (np.arange(6) < 3)), (9, X)):
        write_rows("test", np.hstack([X, np.ones((150, 3))])[:, :width], y, base)
        if stored:
            command("convert test test.store")
        command(f"predict --scores test{'.store' * stored} model out")
        assert_allclose(np.loadtxt("out", skiprows=1)[:, 1], model.decision_function(known_columns))


def test_ambiguous_index_base(command):
    X, y = write_classification_data("from_one")
    write_classification_data("from_zero", base=0)
    write_rows("middle", X * [0, 1, 1, 1, 0, 0], y)
    command("train from_one trained")
    assert "--index-base 0" in command.run_failing("predict from_zero trained out")
    expected = command("predict from_one trained")
    assert command("predict --index-base 0 from_zero trained") == expected

    model = load_model("trained")
    del model.zero_based_
    save_model(model, "saved")
    assert command("predict from_one saved") == command("predict from_zero saved") == expected
    assert "does not record" in command.run_failing("predict middle saved out")
    save_model(model, "saved", zero_based=False)
    assert command("predict middle saved") == command("predict middle trained")


@pytest.mark.parametrize(
    ("classes", "expected_lines"),
    [
        ((False, True), ["False", "True"]),
        (("spam", "two\nwords"), ["spam", '"two\\nwords"']),
        ((1234567.0, 1e15), ["1234567", "1000000000000000"]),
    ],
)
def test_label_formatting(command, classes, expected_lines):
    save_model(LinearClassifier().fit([[-1], [1]], classes), "model", zero_based=False)
    Path("data").write_text("1:-1\n1:1\n")
    assert command.run("predict data model") == (
        0,
        "\n".join([*expected_lines, ""]),
        "Predicted 2 rows\n",
    )


def test_fractional_labels(command):
    Path("data").write_text("0.2 1:-1\n0.7 1:1\n")
    command("train data model")
    assert command("predict data model") == "0.2\n0.7\n"
    Path("data").write_text("0.2 1:-1\n0.7 1:1\n0.9 2:1\n")
    assert "--loss squared" in command.run_failing("train data model")
    assert_array_equal(load_model("model").classes_, [0.2, 0.7])


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", LinearClassifier()),
        ("--loss squared", LinearRegressor()),
        ("--loss squared_epsilon_insensitive", LinearRegressor("squared_epsilon_insensitive")),
        ("--loss epsilon_insensitive", LinearRegressor("epsilon_insensitive")),
        ("--standardize", LinearClassifier(standardize=True)),
        ("--perceptron", AcceleratedPerceptron()),
    ],
)
@pytest.mark.filterwarnings("ignore:The data were not separated")
def test_defaults_match_estimators(command, flags, expected):
    write_classification_data("train", (1, 2, 3))
    command(f"train train {flags} model")
    loaded = load_model("model")

    assert loaded.get_params() == expected.get_params()
    assert loaded.coef_.tolist() == expected.fit(*load_svmlight("train")).coef_.tolist()


def test_multilabel_model_from_python(command):
    Path("train").write_text("1,3 1:1\n5 2:1\n" * 5)
    save_model(LinearClassifier().fit(*load_svmlight("train")), "model")
    assert command("predict train model").split() == ["1,3", "5"] * 5


@pytest.mark.parametrize("scoring", [None, "balanced_accuracy", "f1_macro", "roc_auc"])
def test_search_matches_estimator(command, scoring):
    X, y = write_classification_data("data", (3, 1, 1, 1), n_rows=151)
    expected = LinearClassifierCV(scoring=scoring, tol=1e-10).fit(X, y)
    flags = f"--scoring {scoring}" if scoring else ""
    summary = command.run_json(f"train --search {flags} --tol 1e-10 data model")
    loaded = load_model("model")
    assert loaded.get_params() == expected.get_params()
    assert_allclose(loaded.scores_, expected.scores_)
    assert loaded.C_ == summary["C"] == expected.C_
    assert summary["score" if scoring else "accuracy"] == pytest.approx(expected.best_score_)


def test_cross_validation_scoring(command):
    X, y = write_regression_data("data")
    scoring = "neg_mean_absolute_error"
    expected = cross_val_score(Ridge(alpha=0.5), X, y, cv=LeaveOneOut(), scoring=scoring).mean()
    summary = command.run_json(f"train -v 120 --loss squared --scoring {scoring} --tol 1e-12 data")
    assert summary["score"] == pytest.approx(expected, rel=1e-5)


def test_placeholder_labels(command):
    Path("data").write_text("1 1:1\n-1 1:-1\n")
    command("train data model")
    Path("data").write_text("? 1:1\nNA 1:-1\n- 1:1\n1 1:2\nnan 1:-3\n")
    assert command.run("predict data model") == (0, "1\n-1\n1\n1\n-1\n", "Accuracy = 100% (1/1)\n")
    assert "'?' is not a label" in command.run_failing("train data other")
    for text in ("title\n1 1:1\n", "1x 1:1\n"):
        Path("data").write_text(text)
        assert "line 1, column 1" in command.run_failing("predict data model")


def test_standardize_matches_scaled_data(command):
    X, y = write_regression_data("data")
    X = X * np.logspace(-3, 3, 5)
    write_rows("data", X, y)
    command("train --loss squared -c 0.01 --standardize --tol 1e-12 data model")
    command("predict data model out")
    scaled = X / X.std(axis=0)
    assert_allclose(np.loadtxt("out"), Ridge(alpha=50).fit(scaled, y).predict(scaled), atol=1e-4)


@pytest.mark.parametrize(("flags", "version"), [("", 1), ("--search", 1), ("--standardize", 2)])
def test_lowest_format_version_is_written(command, flags, version):
    write_classification_data("data")
    command(f"train {flags} data model")
    save_model(load_model("model"), "saved")
    for name in ("model", "saved"):
        with np.load(name) as archive:
            assert json.loads(archive["swiftmargin.json"])["version"] == version


def test_constant_model_warning(command):
    X = np.random.default_rng(0).normal(size=(300, 2))
    write_rows("data", X, np.arange(300) % 30 // 29)
    [warning] = command.run_json("train --loss hinge data model")["warnings"]
    assert "--class-weight balanced" in warning
    assert not load_model("model").coef_.any()
