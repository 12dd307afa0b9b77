"""Unusual and invalid input, through every public function that trains."""

import multiprocessing

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import swiftmargin as sm
from tests.training.test_inputs import STORAGES, X, Y

pytestmark = pytest.mark.filterwarnings("ignore:The data were not separated")


def get_parameters(model):
    return np.append(model.coef_, model.intercept_)


def fit_regressor(X, y, **weights):
    return get_parameters(sm.LinearRegressor(tol=1e-13).fit(X, y, **weights))


def fit_search(X, y, **weights):
    return get_parameters(sm.LinearClassifierCV(Cs=[0.1], cv=2, tol=1e-13).fit(X, y, **weights))


def fit_calibrated(X, y, **weights):
    model = sm.LinearClassifier(probability=True, tol=1e-13).fit(X, y, **weights)
    return model.predict_proba(X)


def fit_perceptron(X, y, **weights):
    return get_parameters(sm.AcceleratedPerceptron(max_passes=3).fit(X, y, **weights))


def fit_stream(X, y, **weights):
    return get_parameters(sm.AcceleratedPerceptron().partial_fit(X, y, [False, True], **weights))


def wrap_solver(solver):
    return lambda X, y, **weights: solver(sm.FiniteSum(X, y, **weights), max_passes=3).coef


def run_check_growth(X, y):
    report = sm.check_growth(X, y, max_passes=20)
    return np.array([report.L, report.L_max])


WEIGHTED = {
    "LinearRegressor": fit_regressor,
    "LinearClassifierCV": fit_search,
    "probability": fit_calibrated,
    "AcceleratedPerceptron": fit_perceptron,
    "partial_fit": fit_stream,
    "sgd": wrap_solver(sm.sgd),
    "accelerated_sgd": wrap_solver(sm.accelerated_sgd),
    "accelerated_gd": wrap_solver(sm.accelerated_gd),
}
TRAINERS = WEIGHTED | {"check_growth": run_check_growth}
parametrize_trainers = pytest.mark.parametrize("train", TRAINERS.values(), ids=TRAINERS)


def replace_entry(values, index, value):
    copy = np.array(values, dtype=float)
    copy[index] = value
    return copy


@parametrize_trainers
def test_storage_formats(train, tmp_path):
    expected = train(X, Y)
    assert np.ptp(expected) > 0
    for name, store in STORAGES.items():
        assert_allclose(train(store(tmp_path), Y), expected, atol=1e-5, err_msg=name)


@parametrize_trainers
def test_invalid_rows(train):
    out_of_range, decreasing = sparse.csr_array(X), sparse.csr_array(X)
    out_of_range.indices[1], decreasing.indptr[6] = 30, 0
    dates = np.zeros(X.shape, "datetime64[s]")
    dates[41, 6] = "NaT"
    for rows, message in [
        (replace_entry(X, (41, 6), np.nan), "NaN at row 41, column 6"),
        (sparse.csr_array(replace_entry(X, (41, 6), np.inf)), "infinity at row 41, column 6"),
        (replace_entry(X, (41, 6), 1e30), r"1e\+30 at row 41, column 6"),
        (
            np.ma.masked_equal(replace_entry(X, (41, 6), -999), -999),
            "masked value at row 41, column 6",
        ),
        (dates, "NaT at row 41, column 6"),
        ([*X[:-1], X[-1, :7]], "different lengths: 30 at row 0, 7 at row 79"),
        (out_of_range, "row 0, column 30"),
        (decreasing, "decreases at row 5"),
        (pd.DataFrame(replace_entry(X, (41, 6), np.nan)).add_prefix("x"), r"column 6 \('x6'\)"),
        (["some text"] * 80, "Vectorize text first"),
        (X[:0], "0 sample"),
        (X[1:], "79 rows in X, 80 in y"),
    ]:
        with pytest.raises(ValueError, match=message):
            train(rows, Y)
    with pytest.raises(ValueError, match="y contains NaN"):
        train(X, replace_entry(Y, 41, np.nan))


@pytest.mark.parametrize("train", WEIGHTED.values(), ids=WEIGHTED)
def test_invalid_weights(train):
    for weights, message in [
        (replace_entry(np.ones(80), 41, np.nan), "NaN at row 41"),
        (replace_entry(np.ones(80), 41, -1), "negative at row 41"),
        (np.zeros(80), "weights are zero"),
        (np.ones(79), "79 in sample_weight"),
    ]:
        with pytest.raises(ValueError, match=message):
            train(X, Y, sample_weight=weights)


@pytest.mark.parametrize("name", [name for name in WEIGHTED if name != "probability"])
def test_weights_match_repeated_rows(name):
    counts, train = np.arange(80) % 4, WEIGHTED[name]
    expected = train(X.repeat(counts, axis=0), Y.repeat(counts))
    assert_allclose(train(X, Y, sample_weight=counts), expected, atol=1e-5)


@pytest.mark.parametrize("scale", [1e-9, 1e9])
def test_extreme_scales(scale):
    """Scaling X by s is equivalent to scaling C by s^2, and leaves the SGD steps equivalent."""
    for estimator in (sm.LinearClassifier, sm.LinearRegressor):
        expected = estimator(tol=1e-10).fit(X, Y).coef_
        scaled = estimator(C=scale**-2, tol=1e-10).fit(X * scale, Y).coef_
        assert_allclose(scaled * scale, expected, atol=1e-3)
    for solver in (sm.sgd, sm.accelerated_sgd, sm.accelerated_gd):
        train = wrap_solver(solver)
        assert_allclose(train(X * scale, Y) * scale, train(X, Y), atol=1e-6)
    assert sm.AcceleratedPerceptron().fit(X * scale, Y).score(X * scale, Y) > 0.9
    assert np.isfinite([*fit_stream(X * scale, Y), *run_check_growth(X * scale, Y)]).all()


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_zero_matrix():
    zeros = np.zeros_like(X)
    assert_allclose(fit_regressor(zeros, Y), [0] * 30 + [Y.mean()], atol=1e-6)
    assert_allclose(fit_search(zeros, Y), [0] * 30 + [2 * Y.mean() - 1], atol=1e-6)
    assert_allclose(fit_calibrated(zeros, Y)[:, 1], Y.mean(), atol=0.02)
    for name in (
        "AcceleratedPerceptron",
        "partial_fit",
        "sgd",
        "accelerated_sgd",
        "accelerated_gd",
    ):
        assert_array_equal(TRAINERS[name](zeros, Y)[:30], 0)
    # Only the intercept's constant column remains, and the squared hinge has smoothness 1.
    assert_allclose(run_check_growth(zeros, Y), [1, 1])


def train_all():
    return np.concatenate([train(X, Y) for train in TRAINERS.values()], axis=None)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_deterministic_after_fork():
    expected = train_all()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(train_all).get(timeout=60), expected)


@pytest.mark.parametrize(
    "train",
    [sm.FiniteSum, run_check_growth, fit_stream, fit_perceptron, fit_search, fit_calibrated],
)
def test_invalid_label_lists(train):
    for labels, message in [
        (["ham", np.nan] * 40, "missing label, nan, at row 1"),
        (np.array(["2020", "NaT"] * 40, "datetime64[Y]"), "missing label, NaT, at row 1"),
        ([1, "1"] * 40, "cannot be sorted together"),
        ([(1, 2), (3,)] * 40, "2 at row 0, 1 at row 1. Give multilabel targets as a 0/1 matrix"),
    ]:
        with pytest.raises(ValueError, match=message):
            train(X, labels)


def test_large_integer_labels_stay_distinct():
    labels = [-1, 2**63 + 1, 2**63 + 2]
    assert sm.LinearClassifier().fit(np.eye(3), labels).predict(np.eye(3)).tolist() == labels


def test_sparse_label_vector():
    assert_array_equal(fit_calibrated(X, sparse.coo_array(Y)), fit_calibrated(X, Y))


def test_partial_fit_accepts_class_set():
    model = sm.AcceleratedPerceptron().partial_fit(X, np.where(Y, "b", "a"), {"c", "a", "b"})
    assert model.classes_.tolist() == ["a", "b", "c"]


@pytest.mark.parametrize("entry", [1e6, -1e12, 1e19])
@pytest.mark.parametrize("solver", [sm.sgd, sm.accelerated_sgd, sm.accelerated_gd])
def test_outlier_row_does_not_cause_early_convergence(solver, entry):
    rows = np.random.default_rng(0).normal(size=(60, 4))
    y = rows[:, 0] + rows[:, 1] > 0
    rows[3, 2] = entry
    problem = sm.FiniteSum(rows, y)

    result = solver(problem, max_passes=200)

    # The other rows are separable, and the zero model has a loss of 0.5.
    if result.converged:
        assert result.loss < 0.03
    else:
        assert result.stop_reason in ("max_passes", "stalled")
        # Full gradient descent has one step size, which the outlier limits.
        assert result.loss < (0.5 if solver is sm.accelerated_gd else 0.15)


@pytest.mark.parametrize("loss", ["squared", "squared_hinge"])
def test_check_growth_with_underflowing_column(loss):
    rows = np.column_stack([X, np.full(80, 1e-200)])
    report = sm.check_growth(rows, Y, loss=loss)
    assert report.interpolates is sm.check_growth(X, Y, loss=loss).interpolates


def test_scoring_without_probabilities():
    with pytest.raises(ValueError, match="'neg_log_loss' needs probabilities"):
        sm.LinearClassifierCV(scoring="neg_log_loss").fit(X, Y)


@pytest.mark.parametrize("dtype", [float, np.float32, object])
@pytest.mark.parametrize("train", [fit_calibrated, fit_search, fit_perceptron, run_check_growth])
def test_continuous_target_rule(train, dtype):
    with pytest.raises(ValueError, match=r"continuous, with values such as 1\.5"):
        train(X, np.resize([1, 1.5, 2], 80).astype(dtype))
    assert_array_equal(train(X, np.where(Y, 2.5, 1.5).astype(dtype)), train(X, Y))


def test_tiny_targets():
    y = X[:, 0]
    with pytest.raises(ValueError, match=r"3e-163 at column 1\. The minimum is 1e-100"):
        sm.LinearRegressor().fit(X, np.column_stack([y, y * 1e-163]))
    with pytest.raises(ValueError, match="The minimum is 1e-100"):
        sm.LinearRegressor().fit(X, replace_entry(y * 1e-163, 0, 1), np.arange(80))
    assert_allclose(fit_regressor(X, y * 1e-99) * 1e99, fit_regressor(X, y), atol=1e-5)


def test_scikit_learn_loss_name():
    with pytest.raises(ValueError, match="'log_loss' is 'logistic' here"):
        sm.LinearClassifier("log_loss").fit(X, Y)
