"""LIBLINEAR's flags and model file, against its own programs where they are installed."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

from swiftmargin import LinearClassifier, LinearOneClassSVM, LinearRegressor, load_model, save_model
from tests.cli.sample_data import write_classification_data, write_regression_data, write_rows

requires_liblinear = pytest.mark.skipif(
    not shutil.which("liblinear-train"), reason="no liblinear-tools"
)
CLASSES = [(-1, 1), (2, 1234567), (7, 0), (5, 9, -2, 3)]
MODEL = "solver_type L2R_LR\nnr_class 2\nlabel 4 9\nnr_feature 2\nbias 2\nw\n1.5 \n-1 \n2.5e-01 \n"


def run_liblinear(line):
    argv = f"liblinear-{line}".split()
    return subprocess.run(argv, check=True, capture_output=True, text=True).stdout


def read_header(name):
    return Path(name).read_text().partition("\nw\n")[0]


def assert_same_predictions(command, model):
    assert command(f"predict test {model} ours") == run_liblinear(f"predict test {model} theirs")
    assert_allclose(np.loadtxt("ours"), np.loadtxt("theirs"), rtol=1e-12)


@requires_liblinear
@pytest.mark.parametrize("classes", CLASSES)
@pytest.mark.parametrize("flags", ["-s 0 -B 3", "-s 1", "-s 3 -B 0", "-s 4", "-s 5 -B 1", "-s 6"])
def test_import_predicts_the_same(command, classes, flags):
    write_classification_data("train", classes)
    # Without a bias, the empty row of this file has tied scores.
    X, _ = write_classification_data("test", classes, seed=1)
    run_liblinear(f"train -q {flags} train model")
    assert_same_predictions(command, "model")
    loaded = load_model("model")
    assert_array_equal(loaded.classes_, sorted(classes))
    assert_array_equal(loaded.predict(X), np.loadtxt("theirs"))
    if hasattr(loaded, "predict_proba"):
        command("predict -b 1 test model ours")
        run_liblinear("predict -b 1 test model theirs")
        ours, theirs = (Path(name).read_text().splitlines() for name in ("ours", "theirs"))
        assert ours[0] == theirs[0]
        assert_allclose(np.loadtxt(ours[1:]), np.loadtxt(theirs[1:]), rtol=1e-5)


@requires_liblinear
@pytest.mark.parametrize("classes", CLASSES)
@pytest.mark.parametrize("flags", ["", "-s 1", "-s 7 -B 0.5", "--loss hinge", "--perceptron"])
def test_export_predicts_the_same(command, classes, flags):
    write_classification_data("train", classes)
    write_classification_data("test", classes, seed=1)
    command(f"train {flags} train native")
    command(f"train {flags} --format liblinear train model")
    assert_same_predictions(command, "model")
    assert command("predict test native") == Path("theirs").read_text()


@pytest.mark.parametrize(
    ("flags", "l1_ratio", "solver_type"),
    [
        ("-s 5", 1, "L1R_L2LOSS_SVC"),
        ("--loss logistic --l1-ratio 1", 1, "L1R_LR"),
        ("--loss logistic --l1-ratio 0.9", 0.9, "L2R_LR"),
    ],
)
def test_l1_model_files(command, flags, l1_ratio, solver_type):
    write_classification_data("data")
    command(f"train {flags} -c 0.05 data native")
    model = load_model("native")
    assert model.l1_ratio == l1_ratio
    assert 0 < np.count_nonzero(model.coef_) < model.coef_.size
    save_model(model, "text", format="liblinear")
    assert read_header("text").split()[1] == solver_type
    assert load_model("text").l1_ratio == int(l1_ratio)
    assert_array_equal(load_model("text").coef_, model.coef_)


def test_l1_search_starts_at_zero_weights(command):
    X, y = write_regression_data("data")
    summary = command.run_json("train --loss squared --l1-ratio 1 --Cs 4 data")
    assert_allclose(summary["Cs"], np.logspace(0, 3, 4) / abs(2 * X.T @ (y - y.mean())).max())


def test_parameter_search(command):
    write_classification_data("data")
    summary = command.run_json("train -s 2 -C -c 3 data")
    assert summary["Cs"] == [3 * 2**k for k in range(9)]
    line = command("train -q -s 2 -C -c 3 data")
    assert (
        line == f"Best C = {summary['C']:g}  CV accuracy = {100 * max(summary['accuracies']):g}%\n"
    )
    X, y = write_regression_data("data")
    summary = command.run_json("train -s 11 -C -c 65536 -B 1 data")
    assert summary["epsilon"] < 2
    assert summary["mean_squared_error"] < 0.1 * y.var()
    start = command.run_json("train -s 11 -C -p 0 data")["Cs"][0]
    assert 0.5 < start * 2 * len(X) * np.sum(X**2, axis=1).max() <= 1
    assert [path.name for path in Path().iterdir()] == ["data"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-s 21 -B 1", "-B does not apply to the one-class SVM"),
        ("-s 21 -C", "-C does not apply to the one-class SVM"),
        ("-s 21 -n 2", "-n"),
        ("--perceptron --standardize", "--standardize cannot be combined"),
        ("-s 6 --l1-ratio 0.5", "--l1-ratio cannot be combined with -s"),
        ("--l1-ratio 2", "--l1-ratio"),
        ("--loss hinge --l1-ratio 1", "non-smooth loss 'hinge'"),
        ("-s 99", "-s 99"),
        ("-e 0.1 --tol 0.1", "--tol cannot be combined with -e"),
        ("--scoring roc_auc", "--scoring needs"),
        ("-s 11 -v 3 --scoring roc_auc", "--scoring roc_auc does not apply"),
        ("-x", "-x"),
        ("-R", "-R needs -B 1"),
        ("-w 1 5", "-w1 5"),
        ("-w1 -5", "-5"),
        ("-c 0", "-c"),
        ("-c nan", "-c"),
        ("-C 10", "use -c 10"),
        ("-v 1", "-v"),
        ("-s 11 --probability", "--probability does not apply"),
        ("-s 1 --loss hinge", "--loss cannot be combined with -s"),
        ("--perceptron -c 2", "-c cannot be combined"),
        ("--search -c 2", "-c cannot be combined"),
        ("--format liblinear --probability", "--probability"),
        ("--format liblinear --index-base 0", "needs 1-based"),
        ("--class-weight 8=2", "label 8"),
    ],
)
def test_invalid_flags(command, flags, message):
    write_classification_data("data")
    assert message in command.run_failing(f"train {flags} data")
    assert [path.name for path in Path().iterdir()] == ["data"]


def test_weight_for_absent_label(command):
    write_classification_data("data")
    assert command.run_json("train -w8 2 data")["warnings"] == [
        "-w names the label 8, which no row has."
    ]


@pytest.mark.parametrize(
    "text",
    [
        MODEL,
        "\ufeff" + MODEL.replace("\n", "\r\n"),
        "\n" + MODEL.replace(" \n", "\n\n"),
        MODEL[:-1],
    ],
)
def test_model_whitespace_variants(text):
    Path("model").write_bytes(text.encode())
    model = load_model("model")
    assert_allclose(model.decision_function([[1, 0], [0, 2]]), [-2, 1.5])
    assert_array_equal(model.predict([[1, 0], [0, 2]]), [4, 9])


@requires_liblinear
@pytest.mark.parametrize("classes", [(-1, 1), (3, -1, 1)])
def test_crammer_singer_writes_the_same_file(command, classes):
    write_classification_data("train", classes)
    write_classification_data("test", classes, seed=1)
    run_liblinear("train -q -s 4 -c 0.1 -B 2 -w1 3 -e 1e-7 train expected")
    command("train -s 4 -c 0.1 -B 2 -w1 3 --tol 1e-10 --format liblinear train model")
    assert read_header("model") == read_header("expected")
    assert_allclose(np.loadtxt("model", skiprows=6), np.loadtxt("expected", skiprows=6), atol=1e-4)
    assert_same_predictions(command, "model")


def test_one_class_svm_matches_estimator(command):
    X = np.random.default_rng(0).exponential(size=(100, 4))
    dump_svmlight_file(X, np.ones(100), "train", zero_based=False)
    expected = LinearOneClassSVM(0.2).fit(sparse.csr_array(X))
    for flags in "", "--format liblinear":
        command(f"train -s 21 -n 0.2 {flags} train model")
        command("predict train model predictions")
        assert_allclose(load_model("model").coef_, expected.coef_, rtol=1e-2)
        assert 15 <= np.sum(np.loadtxt("predictions") == -1) <= 20
    assert read_header("model").startswith("solver_type ONECLASS_SVM\nnr_class 2\nnr_feature 4")
    assert 0.7 < command.run_json("train -s 21 -n 0.2 -v 4 train")["accuracy"] < 0.9


def test_one_class_svm_subtracts_rho():
    Path("model").write_text(
        "solver_type ONECLASS_SVM\nnr_class 2\nnr_feature 1\nbias -1\nrho 3\nw\n2 \n"
    )
    assert_array_equal(load_model("model").predict([[1], [1.5], [2]]), [-1, -1, 1])


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("L2R_LR", "OTHER", "line 1: solver_type must be"),
        ("nr_class 2", "nr_class 1000000", "line 2: nr_class must be"),
        ("4 9", "4 4", "line 3: label must be 2 distinct"),
        ("nr_feature 2", "nr_feature 2000000000", "declares 2,000,000,001 lines"),
        ("bias 2\n", "", "has no bias"),
        ("w\n", "gamma 1\nw\n", "line 6: 'gamma'"),
        ("-1 ", "-1,5 ", "line 8: '-1,5'"),
        ("-1 ", "-1 2 ", "line 8: '-1 2'"),
        ("-1 ", "nan ", "must be finite"),
    ],
)
def test_corrupt_model_location(old, new, message):
    Path("model").write_text(MODEL.replace(old, new))
    with pytest.raises(ValueError, match=f"^model.*{message}"):
        load_model("model")


def test_truncated_model():
    for size in range(len(MODEL) - 1):
        Path("model").write_text(MODEL[:size])
        with pytest.raises(ValueError, match=r"truncated|empty|not a model|unexpected"):
            load_model("model")


@pytest.mark.parametrize("labels", [("a", "b"), (False, True), (0, 2**31)])
def test_non_integer_labels_are_not_exported(labels):
    with pytest.raises(ValueError, match="32-bit integers"):
        save_model(LinearClassifier().fit([[0], [1]], labels), "model", format="liblinear")
    assert not list(Path().iterdir())


@requires_liblinear
@pytest.mark.parametrize("classes", [(-1, 1), (1, -1), (0, 7), (7, 0), (5, 9, -2, 3)])
@pytest.mark.parametrize("format", ["swiftmargin", "liblinear"])
def test_label_order_is_first_occurrence(command, classes, format):
    X, _ = write_classification_data("data", classes)  # Its last row is empty, and so a tie.
    run_liblinear("train -q -s 0 -e 1e-9 data their.model")
    run_liblinear("predict -b 1 data their.model theirs")
    command(f"train -s 0 -e 1e-9 --format {format} data our.model")
    command("predict -b 1 data our.model ours")
    ours, theirs = (Path(name).read_text().splitlines() for name in ("ours", "theirs"))
    assert ours[0] == theirs[0]
    assert_allclose(np.loadtxt(ours[1:]), np.loadtxt(theirs[1:]), atol=1e-4)
    assert_array_equal(load_model("our.model").predict(X), np.loadtxt(theirs[1:])[:, 0])


@pytest.mark.parametrize("classes", [(2, 5), (5, 9, -2)])
def test_label_order_with_calibration(command, classes):
    X, _ = write_classification_data("data", classes)
    command("train -s 2 -B 1 --probability data model")
    header, *lines = command("predict -b 1 data model").splitlines()
    model = load_model("model")
    assert header.split()[1:] == list(map(str, classes))
    expected = model.predict_proba(X)[:, np.searchsorted(model.classes_, classes)]
    assert_allclose(np.loadtxt(lines)[:, 1:], expected, atol=1e-12)


@pytest.mark.parametrize("tolerance", [0.1, 1e-3, 1e-5])
def test_gradient_tolerance_is_met(command, tolerance):
    X, y = write_classification_data("data")
    command(f"train -s 2 -e {tolerance} data model")

    def compute_gradient_norm(w):
        return np.linalg.norm(w - 2 * X.T @ (y * np.maximum(1 - y * (X @ w), 0)))

    # LIBLINEAR's stopping rule, in which 0.5 is the fraction of rows in the smaller class.
    limit = tolerance * 0.5 * compute_gradient_norm(np.zeros(6))
    assert compute_gradient_norm(load_model("model").coef_[0]) <= limit


@pytest.mark.parametrize(("solver", "flag"), [(1, "-p 0.5"), (1, "-n 0.5"), (11, "-w1 2")])
def test_inapplicable_flag_is_ignored(command, solver, flag):
    write_classification_data("data")
    command(f"train -s {solver} data expected")
    [warning] = command.run_json(f"train -s {solver} {flag} data model")["warnings"]
    assert warning.startswith(f"{flag[:2]} is ignored")
    assert_array_equal(load_model("model").coef_, load_model("expected").coef_)


@requires_liblinear
@pytest.mark.parametrize("classes", [(-1, 1), (3, -1, 1)])
def test_zero_class_weight(command, classes):
    write_classification_data("data", classes)
    run_liblinear("train -q -s 2 -w1 0 -e 1e-7 data theirs")
    command("train -s 2 -w1 0 -e 1e-7 data ours")
    assert_allclose(load_model("ours").coef_, load_model("theirs").coef_, atol=1e-4)


@requires_liblinear
@pytest.mark.parametrize("flags", ["-s 0", "-s 0 -B 1"])
@pytest.mark.parametrize("text", ["7 1:1\n7 2:1\n", "7\n3\n3\n"], ids=["one class", "no features"])
def test_degenerate_training_data(command, flags, text):
    Path("train").write_text(text)
    Path("test").write_text("7 1:1\n3 1:-5\n")
    run_liblinear(f"train -q {flags} train their.model")
    command(f"train {flags} train native.model")
    command(f"train {flags} --format liblinear train our.model")
    run_liblinear("predict test their.model expected")
    run_liblinear("predict test our.model exported")
    assert Path("exported").read_text() == Path("expected").read_text()
    for name in ("their.model", "our.model", "native.model"):
        assert command(f"predict test {name}") == Path("expected").read_text()
        model = load_model(name)
        probabilities = model.predict_proba(np.ones((1, model.n_features_in_)))
        assert probabilities.shape == (1, len(model.classes_))
        assert probabilities.sum() == pytest.approx(1)


def test_regression_search_reaches_large_C(command):
    X = np.random.default_rng(0).normal(size=(50, 2)) / 1000
    write_rows("data", X, X @ [3000, -2000])
    summary = command.run_json("train -s 11 -C -p 0 data")
    assert summary["C"] == summary["Cs"][-1] == 2**20
    assert summary["mean_squared_error"] < 0.01
    assert "maximum of the grid" in summary["warnings"][0]


def test_epsilon_insensitive_round_trip():
    estimator = LinearRegressor("epsilon_insensitive").fit(*write_regression_data("data"))
    save_model(estimator, "model", format="liblinear")
    assert read_header("model").startswith("solver_type L2R_L1LOSS_SVR_DUAL\n")
    assert load_model("model").loss == "epsilon_insensitive"
