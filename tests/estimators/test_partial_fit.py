"""partial_fit of the penalized estimators, against fit and against independent solutions."""

import io
import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse
from scipy.special import expit
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss, mean_poisson_deviance

from swiftmargin import (
    AcceleratedPerceptron,
    LinearClassifier,
    LinearRegressor,
    load_model,
    save_model,
)
from swiftmargin._training.precision import Precision

WIDE_COLUMN_COUNT = 1100  # More columns than a dense precision matrix may have.


def make_data(n_rows=600, n_classes=2):
    """Return correlated columns, classes, and the scores that they were drawn from."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 6)) @ rng.normal(size=(6, 6))
    scores = X @ rng.normal(scale=0.3, size=(6, n_classes))
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1), scores


def add_zero_columns(X, n_columns=WIDE_COLUMN_COUNT):
    """Return a sparse matrix with the columns of X at evenly spaced indices."""
    X = sparse.csr_array(X)
    indices = X.indices * (n_columns // X.shape[1])
    return sparse.csr_array((X.data, indices, X.indptr), shape=(X.shape[0], n_columns))


def make_sparse_data(n_rows, n_classes=2):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n_rows, WIDE_COLUMN_COUNT), density=0.01, format="csr", rng=rng)
    scores = X @ rng.normal(size=(WIDE_COLUMN_COUNT, n_classes))
    return X, (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)


def fit_in_batches(model, X, y, size, weights=None, classes=None):
    arguments = {}
    if not isinstance(model, LinearRegressor) and y.ndim == 1:
        arguments["classes"] = np.unique(y) if classes is None else classes
    for start in range(0, len(y), size):
        rows = slice(start, start + size)
        weight = None if weights is None else weights[rows]
        model.partial_fit(X[rows], y[rows], sample_weight=weight, **arguments)
    return model


def save_to_buffer(model, **options):
    buffer = io.BytesIO()
    save_model(model, buffer, **options)
    return io.BytesIO(buffer.getvalue())


@pytest.mark.parametrize("layout", [np.asarray, add_zero_columns])
@pytest.mark.parametrize("intercept", [{}, {"fit_intercept": False}, {"intercept_scaling": 0.5}])
@pytest.mark.parametrize(
    "estimator",
    [
        LinearClassifier("squared_hinge", class_weight={1: 3}),
        LinearClassifier("logistic"),
        LinearClassifier("multinomial"),
        LinearRegressor("squared_epsilon_insensitive", epsilon=0.5),
        LinearRegressor("huber", delta=0.5),
        LinearRegressor("poisson"),
    ],
    ids=lambda estimator: estimator.loss,
)
def test_one_batch_equals_fit(estimator, intercept, layout):
    X, y, _ = make_data(100, 3)
    X, weights = layout(X), np.arange(100) % 4
    estimator = clone(estimator).set_params(C=0.3, tol=1e-11, **intercept)
    expected = clone(estimator).fit(X, y, weights)
    actual = fit_in_batches(estimator, X, y, 100, weights)
    assert_allclose(actual.coef_, expected.coef_, atol=1e-4)
    assert_allclose(actual.result_.objective, expected.result_.objective, rtol=1e-6)
    assert (actual.result_.scope, expected.result_.scope) == ("last_batch", "all_rows")


@pytest.mark.parametrize("size", [1, 70])
@pytest.mark.parametrize("factor", [1.0, 0.9])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_squared_loss_equals_discounted_ridge(layout, factor, size):
    X, y, scores = make_data(140)
    X, y = X * np.logspace(0, 3, 6) + [0, 1e6, 0, 0, 0, 1.7e9], scores + y[:, None] + 100
    model = LinearRegressor(C=0.5, tol=1e-10, forgetting_factor=factor)
    fit_in_batches(model, layout(X), y, size)
    weights = factor ** (np.arange(140)[::-1] // size)
    expected = Ridge(alpha=1, solver="svd").fit(X, y, weights)
    assert_allclose(model.predict(X), expected.predict(X), atol=1e-3)
    assert model.n_samples_seen_ == 140


def test_diagonal_discounts_absent_columns():
    # One entry per row makes the Hessian diagonal. The last batch has every column.
    rng = np.random.default_rng(0)
    X = np.eye(6)[np.r_[rng.integers(6, size=30), range(6)]] * rng.normal(size=(36, 1))
    y, model = rng.normal(size=36), LinearRegressor(fit_intercept=False, tol=1e-12)
    weights = np.ones(36)
    for start, factor in zip(range(0, 36, 6), [1, 1, 0.5, 0.9, 1, 0.7], strict=True):
        model.set_params(forgetting_factor=factor)
        # Empty rows keep the columns from being frequent.
        rows, targets = np.pad(X[start : start + 6], [(0, 94), (0, 0)]), y[start : start + 6]
        model.partial_fit(add_zero_columns(rows), np.pad(targets, (0, 94)))
        weights[:start] *= factor
    expected = Ridge(alpha=0.5, fit_intercept=False).fit(X, y, weights)
    assert_allclose(model.predict(add_zero_columns(X)), expected.predict(X), atol=1e-5)


def test_gap_bounds_the_subproblem():
    X, y, _ = make_data(200)
    X += 0.5
    model = LinearClassifier("logistic", C=2, fit_intercept=False)
    columns = np.arange(6) * (WIDE_COLUMN_COUNT // 6)
    model.partial_fit(add_zero_columns(X[:100]), y[:100], classes=[0, 1])
    center = model.coef_[0, columns]
    probabilities = expit(X[:100] @ center)
    curvatures = 2 * probabilities * (1 - probabilities)
    mean = np.average(X[:100], axis=0, weights=curvatures)
    precision = np.diag(1 + curvatures @ (X[:100] - mean) ** 2)
    precision += curvatures.sum() * np.outer(mean, mean)

    def compute_objective(w):
        losses = np.logaddexp(0, (1 - 2 * y[100:]) * (X[100:] @ w))
        return (w - center) @ precision @ (w - center) / 2 + 2 * losses.sum()

    model.set_params(tol=0.1).partial_fit(add_zero_columns(X[100:]), y[100:])
    objective = compute_objective(model.coef_[0, columns])
    excess = 1 - optimize.minimize(compute_objective, center).fun / objective
    assert_allclose(model.result_.objective, objective)
    assert 1e-8 < excess <= model.gap_[0] <= 0.1


def make_uncentered_data(n_rows):
    """Return independent columns with large means, and two noisy linear targets."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 30))
    return X + rng.uniform(2, 10, 30), X @ rng.normal(size=(30, 2)) + rng.normal(size=(n_rows, 2))


@pytest.mark.parametrize("intercept", [{}, {"fit_intercept": False}, {"intercept_scaling": 0.5}])
@pytest.mark.parametrize("size", [1, 20])
def test_wide_uncentered_regression_matches_fit(size, intercept):
    X, y = make_uncentered_data(1000)
    X, model = add_zero_columns(X), LinearRegressor(**intercept)
    expected = clone(model).fit(X[:500], y[:500]).score(X[500:], y[500:])
    actual = fit_in_batches(model, X[:500], y[:500], size).score(X[500:], y[500:])
    assert actual > expected - 0.02 > 0.8


@pytest.mark.parametrize("size", [1, 20])
def test_column_offset_changes_only_the_intercept(size):
    X, y = make_uncentered_data(200)
    actual, expected = (
        fit_in_batches(LinearRegressor(tol=1e-8), add_zero_columns(X + offset), y, size).coef_
        for offset in (1e6, 0)
    )
    assert_allclose(actual, expected, atol=0.01)


@pytest.mark.parametrize("loss", ["logistic", "multinomial"])
def test_wide_uncentered_classification_matches_fit(loss):
    X, scores = make_uncentered_data(2000)
    X, y = add_zero_columns(X), np.c_[scores, np.zeros(2000)].argmax(axis=1)
    model = LinearClassifier(loss, C=0.1)
    expected = clone(model).fit(X[:600], y[:600]).score(X[600:], y[600:])
    actual = fit_in_batches(model, X[:600], y[:600], 1).score(X[600:], y[600:])
    assert actual > expected - 0.02 > 0.7


@pytest.mark.parametrize("factor", [1.0, 0.9])
def test_diagonal_stream_equals_dense_recursion(factor):
    # Columns 0 to 2 are absent from some batches, but frequent throughout.
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(60, 6)) + 3) * (rng.random((60, 6)) < [0.5, 0.5, 0.5, 1, 1, 1])
    X[:2], y = X[:2] + 1, rng.normal(size=60)
    model = LinearRegressor(C=0.5, intercept_scaling=1, tol=1e-12, forgetting_factor=factor)
    fit_in_batches(model, add_zero_columns(X), y, 2)
    X, expected, hessian = np.c_[X, np.ones(60)], np.zeros(7), np.zeros((7, 7))
    for stop in range(2, 61, 2):
        rows, targets = X[stop - 2 : stop], y[stop - 2 : stop]
        rhs = factor * (np.eye(7) + hessian) @ expected + rows.T @ targets
        expected = np.linalg.solve(np.eye(7) + factor * hessian + rows.T @ rows, rhs)
        weights = factor ** (np.arange(stop)[::-1] // 2)
        mean = np.average(X[:stop], axis=0, weights=weights)
        hessian = np.diag(weights @ (X[:stop] - mean) ** 2) + weights.sum() * np.outer(mean, mean)
    assert_allclose(model.predict(add_zero_columns(X[:, :6])), X @ expected, atol=1e-5)


def test_rare_columns_leave_the_frequent_set():
    X = sparse.hstack([np.ones((200, 1)), sparse.eye_array(200, WIDE_COLUMN_COUNT)], format="csr")
    model = fit_in_batches(LinearRegressor(C=0.5), X, np.arange(200.0), 1)
    # One non-zero keeps a column for 16 rows. Afterward its sum of squares is uncentered.
    assert set(model._precision.frequent.columns) == {0, *range(186, 201)}
    assert_allclose(model._precision.curvature[1:186], 1.0)


def test_invalid_frequent_column_is_rejected():
    X, y, _ = make_data(10)
    model = LinearRegressor().partial_fit(add_zero_columns(X), y)
    model._precision.frequent.columns[0] = WIDE_COLUMN_COUNT
    with pytest.raises(ValueError, match="contains column 1100; expected 0 <= column < 1100"):
        model.partial_fit(add_zero_columns(X), y)


@pytest.mark.parametrize("size", [1, 100])
@pytest.mark.parametrize(("loss", "n_classes"), [("logistic", 2), ("multinomial", 4)])
def test_unscaled_stream_matches_fit(loss, n_classes, size):
    X, y, _ = make_data(3000, n_classes)
    X = X * np.logspace(0, 4, 6) + 1e4
    models = fit_in_batches(LinearClassifier(loss), X[:800], y[:800], size), LinearClassifier(loss)
    models[1].fit(X[:800], y[:800])
    actual, expected = (log_loss(y[800:], model.predict_proba(X[800:])) for model in models)
    assert actual < 1.02 * expected


@pytest.mark.parametrize(("loss", "n_classes"), [("logistic", 2), ("multinomial", 3)])
def test_sparse_stream_matches_fit(loss, n_classes):
    X, y = make_sparse_data(6000, n_classes)
    models = fit_in_batches(LinearClassifier(loss), X[:4000], y[:4000], 100), LinearClassifier(loss)
    models[1].fit(X[:4000], y[:4000])
    actual, expected = (log_loss(y[4000:], model.predict_proba(X[4000:])) for model in models)
    assert actual < 1.02 * expected < 0.95 * np.log(n_classes)


def test_multinomial_with_a_block_per_class():
    X, y, _ = make_data(1000, 4)
    X = add_zero_columns(X, 130)
    actual = fit_in_batches(LinearClassifier("multinomial"), X, y, 250)
    assert actual._precision.curvature.shape == (4, 131, 131)
    expected = LinearClassifier("multinomial").fit(X, y)
    assert np.abs(actual.predict_proba(X) - expected.predict_proba(X)).mean() < 0.02


def test_multilabel_stream():
    X, _, scores = make_data(n_classes=3)
    Y = (scores > 0).astype(int)
    model = fit_in_batches(LinearClassifier("logistic"), X, Y, 100)
    assert_array_equal(model.coef_[2:], fit_in_batches(clone(model), X, Y[:, 2], 100).coef_)
    with pytest.raises(ValueError, match="needs a 0/1 matrix"):
        model.partial_fit(X, Y[:, 0])
    with pytest.raises(ValueError, match=r"has 2 column\(s\), but the model has 3"):
        model.partial_fit(X, Y[:, :2])


def test_forgetting_follows_drift():
    rng = np.random.default_rng(0)
    X, angles = rng.normal(size=(2500, 20)), np.minimum(np.arange(2500), 2000) / 800
    y = rng.random(2500) < expit(3 * (np.cos(angles) * X[:, 0] + np.sin(angles) * X[:, 1]))
    models = [
        fit_in_batches(LinearClassifier("logistic", forgetting_factor=f), X[:2000], y[:2000], 50)
        for f in (0.8, 1.0)
    ] + [LinearClassifier("logistic").fit(X[1950:2000], y[1950:2000])]
    losses = [log_loss(y[2000:], model.predict_proba(X[2000:])) for model in models]
    assert losses[0] < 0.9 * min(losses[1:])


def test_warm_start_keeps_the_precision():
    X, y, _ = make_data()
    expected = LinearRegressor(tol=1e-12).fit(X, y)
    model = LinearRegressor(tol=1e-12, warm_start=True).fit(X[:590], y[:590])
    assert_allclose(model.partial_fit(X[590:], y[590:]).coef_, expected.coef_, atol=1e-7)
    model.set_params(warm_start=False).fit(X[:590], y[:590])
    assert not hasattr(model, "n_samples_seen_")


@pytest.mark.parametrize("forgetting_factor", [1.0, 0.99])
@pytest.mark.parametrize("batch_size", [1, 10])
@pytest.mark.parametrize("layout", [np.asarray, add_zero_columns])
@pytest.mark.parametrize("loss", ["squared_hinge", "logistic", "multinomial"])
def test_small_batches_preserve_a_fit(loss, layout, batch_size, forgetting_factor):
    X, y, _ = make_data(n_classes=3)
    X = layout(X)
    model = LinearClassifier(loss, forgetting_factor=forgetting_factor).fit(X[:580], y[:580])
    expected = model.predict(X)
    fit_in_batches(model, X[580:], y[580:], batch_size, classes=[0, 1, 2])
    assert (model.predict(X) == expected).mean() > 0.9


def test_estimated_precision_weights_the_rows_of_a_fit():
    """The fit has 3,000 rows with a slope of 1, and the batches 1,000 with a slope of 1.2."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 1))
    y = X[:, 0] * np.repeat([1, 1.2], [3000, 1000]) + rng.normal(size=4000)
    model = fit_in_batches(
        LinearRegressor().fit(X[:3000], y[:3000]), X[3000:3500], y[3000:3500], 50
    )
    file = io.BytesIO()
    save_model(model, file)
    loaded = load_model(io.BytesIO(file.getvalue()))
    for estimator in model, loaded:
        fit_in_batches(estimator, X[3500:], y[3500:], 50)
    assert_array_equal(loaded.coef_, model.coef_)
    assert_allclose(model.coef_, Ridge(alpha=0.5).fit(X, y).coef_, atol=0.015)


@pytest.mark.parametrize("losses", [("logistic", "multinomial"), ("multinomial", "logistic")])
def test_loss_changes_after_fit(losses):
    X, y, _ = make_data(n_classes=3)
    model = LinearClassifier(losses[0]).fit(X[:590], y[:590])
    accuracy = model.score(X, y)
    assert (
        model.set_params(loss=losses[1]).partial_fit(X[590:], y[590:]).score(X, y) > accuracy - 0.03
    )


@pytest.mark.parametrize("layout", [np.asarray, add_zero_columns])
def test_one_row_continues_fit(layout):
    X, y, _ = make_data()
    model = LinearClassifier("logistic", C=0.01).fit(layout(X), y)
    expected = model.predict_proba(layout(X))
    actual = model.sparsify().partial_fit(layout(X[:1]), y[:1]).predict_proba(layout(X))
    assert 0 < np.abs(actual - expected).max() < 0.1


@pytest.mark.parametrize("loss", ["squared_hinge", "logistic", "multinomial"])
def test_first_batch_with_one_class(loss):
    X, y, _ = make_data(n_classes=3)
    y = np.array(["a", "b", "c"])[y]
    model = LinearClassifier(loss).partial_fit(X[y == "b"][:5], ["b"] * 5, classes=["c", "a", "b"])
    assert set(model.predict(X)) == {"b"}
    assert fit_in_batches(model, X, y, 100).score(X, y) > clone(model).fit(X, y).score(X, y) - 0.02


@pytest.mark.parametrize("layout", [np.asarray, add_zero_columns])
def test_invalid_batch_preserves_the_model(layout):
    X, y, _ = make_data()
    model = LinearClassifier("logistic", forgetting_factor=0.5)
    with pytest.raises(ValueError, match="classes must be passed"):
        model.partial_fit(layout(X), y)
    expected = pickle.dumps(model.partial_fit(layout(X[:50]), y[:50], classes=[0, 1]))
    with pytest.raises(ValueError, match="unknown label 7 at row 1"):
        model.partial_fit(layout(X[:2]), [0, 7])
    with pytest.raises(ValueError, match="NaN at row 0"):
        model.partial_fit(layout(X[:1] * np.nan), [0])
    with pytest.raises(ValueError, match="X has 2 features"):
        model.partial_fit([[1, 2]], [0])
    for name, value in {
        "loss": "squared_hinge",
        "fit_intercept": False,
        "forgetting_factor": 0,
    }.items():
        original = getattr(model, name)
        with pytest.raises(ValueError, match=f"^{name} "):
            model.set_params(**{name: value}).partial_fit(layout(X), y)
        model.set_params(**{name: original})
    # This is raised after the arrays have been updated.
    with warnings.catch_warnings(action="error"), pytest.raises(ConvergenceWarning, match="batch"):
        model.set_params(max_passes=1, tol=0).partial_fit(layout(X), y)
    assert pickle.dumps(model.set_params(max_passes=20_000, tol=1e-4)) == expected


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("loss", "hinge"),
        ("l1_ratio", 0.5),
        ("standardize", True),
        ("probability", True),
        ("class_weight", "balanced"),
        ("prune_threshold", 0.1),
    ],
)
def test_unsupported_setting_hides_the_method(name, value):
    with pytest.raises(AttributeError) as error:
        LinearClassifier(**{name: value}).partial_fit  # noqa: B018
    assert f"{name}={value!r}" in str(error.value.__cause__)


@pytest.mark.parametrize("layout", [np.asarray, add_zero_columns])
@pytest.mark.parametrize(
    "estimator",
    [
        LinearClassifier("multinomial", forgetting_factor=0.9),
        LinearRegressor(),
        AcceleratedPerceptron(),
    ],
    ids=type,
)
def test_checkpoint_resumes_exactly(estimator, layout, tmp_path):
    X, y, _ = make_data(n_classes=3)
    X = layout(X + 5)
    expected, actual = clone(estimator), clone(estimator)
    for _ in range(3):
        fit_in_batches(expected, X, y, 150)
        save_model(
            fit_in_batches(pickle.loads(pickle.dumps(actual)), X, y, 150), tmp_path / "model"
        )
        actual = load_model(tmp_path / "model", memory_map=True)
    fit_in_batches(actual, X, y, 150)
    fit_in_batches(expected, X, y, 150)
    assert_array_equal(actual.coef_, expected.coef_, strict=True)
    assert_array_equal(actual.intercept_, expected.intercept_, strict=True)


@pytest.mark.parametrize("estimator", [LinearClassifier(), AcceleratedPerceptron()], ids=type)
def test_checkpoint_omits_unseen_columns(estimator):
    X, y, _ = make_data(100)
    X = add_zero_columns(X, 100_000)
    model = fit_in_batches(clone(estimator), X, y, 50)
    full, reduced = save_to_buffer(model), save_to_buffer(model, include_training_state=False)
    assert len(reduced.getvalue()) < len(full.getvalue()) < 20_000
    assert_array_equal(load_model(reduced).decision_function(X), model.decision_function(X))


def test_mismatched_precision_is_rejected():
    X, y, _ = make_data()
    model = LinearRegressor().partial_fit(X, y)
    model._precision = LinearRegressor().partial_fit(X[:, :5], y)._precision
    with pytest.raises(ValueError, match=r"does not match coef_ of shape \(1, 6\)"):
        model.partial_fit(X, y)


@pytest.mark.parametrize("n_columns", [8, 200, WIDE_COLUMN_COUNT])
def test_added_columns_keep_the_precision(n_columns):
    X, y, _ = make_data(n_classes=3)
    narrow = LinearClassifier("multinomial", tol=1e-12).partial_fit(X + 9, y, classes=y)
    padded = np.pad(X + 9, [(0, 0), (1, n_columns - 7)])
    expected = clone(narrow).partial_fit(sparse.csr_array(padded), y, classes=y)._precision
    actual = Precision.select_columns(narrow._precision, 3, -1, n_columns - 1)
    assert_allclose(actual.curvature, expected.curvature, rtol=1e-4, atol=1e-3)
    assert_allclose(actual.shift, expected.shift)
    if n_columns == WIDE_COLUMN_COUNT:
        assert_array_equal(actual.frequent.columns, expected.frequent.columns)
        assert_allclose(actual.frequent.means, expected.frequent.means, rtol=1e-4)


@pytest.mark.parametrize("n_rows_before", [0, 100])
def test_perceptron_updates_absent_columns_lazily(n_rows_before):
    # Explicit zeros make every column present in every batch, without changing the rows.
    X, y = make_sparse_data(1600, 3)
    dense = X.toarray()
    explicit = sparse.csr_array(np.ones(X.shape))
    explicit.data = dense.ravel()
    models = AcceleratedPerceptron(), AcceleratedPerceptron()
    for model, rows in zip(models, (X, explicit), strict=True):
        if n_rows_before:
            model.fit(X[:n_rows_before], y[:n_rows_before])
        fit_in_batches(model, rows, y, 40)
    assert_allclose(models[0].coef_, models[1].coef_, atol=1e-9)
    assert models[0].score(X, y) > 0.5  # Chance is 1/3.


@pytest.mark.parametrize("outlier_score", [30, 500, 1e4])
def test_poisson_outlier_is_excluded_from_the_estimate(outlier_score):
    X, y, _ = make_data(200)
    model = LinearRegressor("poisson").fit(X[:100], y[:100])
    X[150, 0] = outlier_score / model.coef_[0]
    expected = mean_poisson_deviance(y, clone(model).fit(X, y).predict(X))
    assert mean_poisson_deviance(y, model.partial_fit(X[100:], y[100:]).predict(X)) < 1.2 * expected


def test_poisson_outlier_does_not_overflow():
    X, y, _ = make_data(200)
    model = LinearRegressor("poisson").partial_fit(X[:100], y[:100])
    X[150, 0] = 1e4 / model.coef_[0]
    expected = clone(model).fit(X, y)
    assert_allclose(model.partial_fit(X[100:], y[100:]).coef_, expected.coef_, atol=0.05)


def test_wide_batch_with_a_timestamp_converges():
    X, y, _ = make_data(100)
    X[:, 0] = 1.7e9 + 1e5 * X[:, 0]
    assert fit_in_batches(LinearClassifier("logistic"), add_zero_columns(X), y, 100).gap_ <= 1e-4


@pytest.mark.parametrize("is_wide", [False, True])
def test_target_offset_changes_only_the_intercept(is_wide):
    X, _, scores = make_data()
    X = add_zero_columns(X) if is_wide else X
    model, expected = LinearRegressor(), LinearRegressor()
    for rows in np.split(np.arange(600), 6):
        model.partial_fit(X[rows], scores[rows] + 1e8)
        expected.partial_fit(X[rows], scores[rows])
    assert_allclose(model.predict(X) - 1e8, expected.predict(X), atol=1e-3)
