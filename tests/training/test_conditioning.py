"""Badly scaled, shifted and degenerate data give the optimum."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning

from bench.generated import draw_counts, draw_labels
from swiftmargin import LinearClassifier, LinearRegressor

from .reference import (
    CLASSIFIER_LOSSES,
    LOSSES,
    assert_certified_optimum,
    compute_objective,
    create_estimator,
    make_problem,
)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shape", [(400, 20), (60, 300)])
def test_mixed_column_scales_with_large_means(loss, shape):
    X, y = make_problem(loss, *shape)
    X = X * np.logspace(0, 5, shape[1]) + 1e4
    model = create_estimator(loss).fit(X, y)
    assert model.gap_[0] <= 1e-4
    assert_allclose(model.result_.objective[0], compute_objective(model, X, y), rtol=1e-5)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("shift", [1e3, 1e6])
def test_shift_invariance_with_free_intercept(loss, shift):
    X, y = make_problem(loss)
    shifted = create_estimator(loss).fit(X + shift, y)
    assert_allclose(
        compute_objective(shifted, X + shift, y),
        compute_objective(create_estimator(loss).fit(X, y), X, y),
        rtol=1e-4,
    )


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("ticks_per_second", [1, 1e3, 1e9])
def test_wide_sparse_data_with_timestamp_column(loss, ticks_per_second):
    X, y = make_problem(loss, 500, 5000, density=0.004)
    timestamps = ticks_per_second * np.random.default_rng(0).uniform(1.6e9, 1.7e9, (500, 1))
    X = sparse.csr_array(np.hstack([X / 4, timestamps]))

    model = create_estimator(loss).fit(X, y)

    # The timestamp's weight is almost unpenalized at both scales, so the optima nearly coincide.
    rescaled = X @ sparse.diags_array(np.append(np.ones(5000), 1e-5 / ticks_per_second))
    assert_allclose(
        compute_objective(model, X, y),
        compute_objective(create_estimator(loss).fit(rescaled, y), rescaled, y),
        rtol=2e-4,
    )


@pytest.mark.parametrize("scale", [1e-200, 1e-20, 1e8, 1e15])
def test_extreme_common_scale(scale):
    X, y = make_problem("squared_hinge", 200)
    model = LinearClassifier().fit(X * scale, y)
    # Scaling X by s equals scaling C by s^2, and objective / C has converged at these C.
    limit = LinearClassifier(C=1e8 if scale > 1 else 1e-12).fit(X, y)
    assert_allclose(
        compute_objective(model, X * scale, y), compute_objective(limit, X, y) / limit.C, rtol=2e-4
    )


@pytest.mark.parametrize("value", [1e8, 1e15, 1e19, 1e30, 1e100])
@pytest.mark.parametrize("sign", [1, -1])
def test_huge_entry_gives_optimum_or_error_with_location(value, sign):
    X, y = make_problem("squared_hinge")
    X[7, 2] = sign * value
    if value > 1e20:
        with pytest.raises(ValueError, match="row 7, column 2"):
            LinearClassifier().fit(X, y)
        return
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as log:
        result = LinearClassifier().fit(X, y).result_
    if not result.converged:
        assert value > 1e12
        assert "row 7, column 2" in str(log[0].message)
    X[7, 2] = sign * 1e6
    assert_allclose(result.objective, LinearClassifier().fit(X, y).result_.objective, rtol=3e-4)


@pytest.mark.filterwarnings("ignore:.*optimal weights are zero")
@pytest.mark.parametrize("solver", ["auto", "dual", "newton"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", LOSSES)
def test_zero_matrix_gives_constant_model(loss, layout, solver):
    y = LOSSES[loss].convert_targets(np.array([1.0, 1, 1, -1]))
    model = create_estimator(loss, solver=solver, tol=1e-9).fit(layout(np.zeros((4, 3))), y)
    intercepts = np.linspace(-2, 2, 20_001)
    values = LOSSES[loss].compute_value(intercepts[:, None], y, **LOSSES[loss].parameters)
    assert not model.coef_.any()
    assert_allclose(model.intercept_, intercepts[values.sum(axis=1).argmin()], atol=1e-3)


@pytest.mark.parametrize("solver", ["auto", "dual", "newton"])
def test_one_row_per_class(solver):
    model = LinearClassifier(solver=solver).fit(np.eye(7), np.arange(7))
    assert_array_equal(model.predict(np.eye(7)), np.arange(7))


@pytest.mark.parametrize("loss", CLASSIFIER_LOSSES)
def test_label_without_positive_rows(loss):
    X, y = make_problem(loss)
    model = LinearClassifier(loss).fit(X, np.column_stack([y > 0, np.zeros(len(y))]))
    assert model.gap_[1] == model.result_.objective[1] == 0
    assert not model.predict(X)[:, 1].any()


@pytest.mark.parametrize("solver", ["dual", "newton"])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_targets_within_epsilon_give_zero_weights(solver, fit_intercept):
    X, y = make_problem("squared")
    model = LinearRegressor(
        "squared_epsilon_insensitive", epsilon=50, solver=solver, fit_intercept=fit_intercept
    ).fit(X, y)
    assert not model.coef_.any()
    assert model.gap_[0] == 0


@pytest.mark.parametrize("solver", ["dual", "newton"])
def test_target_offset_changes_only_intercept(solver):
    X, y = make_problem("squared")
    unshifted, offset = (LinearRegressor(solver=solver, tol=1e-8).fit(X, t) for t in (y, y + 1e9))
    assert_allclose(offset.coef_, unshifted.coef_, atol=3e-3)


@pytest.mark.parametrize("C", [1, 100])
@pytest.mark.parametrize("seed", range(15))
def test_hinge_gap_when_rounding_at_kink_exceeds_tol(seed, C):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(10, 300)) * 10 ** rng.uniform(-2, 5, 300)
    y = np.tile([-1, 1], 5)
    model = LinearClassifier("hinge", C=C).fit(X, y)
    w, b = model.coef_[0].astype(np.longdouble), np.longdouble(model.intercept_[0])

    def compute_scaled_objective(factor):
        return factor**2 * w @ w / 2 + C * np.maximum(1 - factor * y * (X @ w + b), 0).sum()

    assert (
        1 - compute_scaled_objective(1 + np.longdouble(1e-10)) / compute_scaled_objective(1)
        <= model.gap_[0]
        <= 1e-4
    )


@pytest.mark.parametrize("loss", CLASSIFIER_LOSSES)
def test_wide_data_with_large_means_matches_centered_data(loss):
    centered, y = np.random.default_rng(0).normal(size=(30, 5000)), np.tile([-1, 1], 15)
    X = centered + np.logspace(0, 5, 5000)
    model = create_estimator(loss).fit(X, y)
    optimum = compute_objective(create_estimator(loss).fit(centered, y), centered, y)
    assert_allclose(compute_objective(model, X, y), optimum, rtol=1e-4)
    assert model.result_.passes < 1000


def test_nearly_exact_regression_with_target_offset():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 20)) * 10 ** rng.uniform(-3, 3, (40, 1))
    y = X @ rng.normal(size=20) * 1e-6
    shifted, unshifted = (LinearRegressor(C=100).fit(X, target) for target in (y + 1e5, y))
    assert_allclose(
        compute_objective(shifted, X, y + 1e5), compute_objective(unshifted, X, y), rtol=1e-3
    )


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_wide_unscaled_counts(fit_intercept):
    rng = np.random.default_rng(0)
    X = np.exp(rng.normal(size=(100, 3000)) / 2 + rng.normal(5, 2, 3000))
    y = np.tile([-1, 1], 50)
    model = LinearClassifier(fit_intercept=fit_intercept).fit(X, y)
    assert model.gap_[0] <= 1e-4
    assert_allclose(model.result_.objective[0], compute_objective(model, X, y), rtol=1e-6)


@pytest.mark.parametrize("loss", CLASSIFIER_LOSSES)
@pytest.mark.parametrize("seed", range(8))
def test_separable_data_with_large_scale_and_means(seed, loss):
    X = (np.random.default_rng(seed).normal(size=(8, 12)) + 300) * 1e8
    y = np.repeat([-1.0, 1.0], 4)
    assert_certified_optimum(create_estimator(loss).fit(X, y), X, y)


@pytest.mark.parametrize("loss", CLASSIFIER_LOSSES)
@pytest.mark.parametrize("C", [1e12, 1e16, 1e18])
def test_hard_margin(C, loss):
    X, classes = load_iris(return_X_y=True)
    y = np.where(classes == 0, 1.0, -1.0)
    assert_certified_optimum(create_estimator(loss, C=C).fit(X, y), X, y)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", LOSSES)
def test_several_timestamp_columns(loss, layout):
    # Milliseconds since 1970; only the differences between the columns predict y.
    rng = np.random.default_rng(0)
    delays = rng.exponential(6e5, size=(300, 2))
    created = rng.uniform(1.75e12, 1.78e12, size=(300, 1))
    X = layout(np.round(np.hstack([created, created + delays.cumsum(axis=1)])))
    y = (delays[:, 0] - delays[:, 1]) / 6e5 + 0.5 * rng.normal(size=300)
    y = np.sign(y) if loss in CLASSIFIER_LOSSES else LOSSES[loss].convert_targets(y)
    assert_certified_optimum(create_estimator(loss).fit(X, y), X, y)


def test_newton_converges_quickly_near_hard_margin():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 256, (900, 150)) * (rng.random((900, 150)) < 0.5)
    scores = X @ rng.normal(size=150)
    y = scores + 0.1 * scores.std() * rng.normal(size=900) > np.quantile(scores, 0.9)
    # Without continuation in C, each step changes a few support rows.
    model = LinearClassifier(solver="newton", max_passes=60).fit(X, y)
    assert model.result_.converged
    assert model.score(X, y) == 1.0


@pytest.mark.parametrize("seed", range(12))
def test_nearly_certified_dual_fit_does_not_fall_back(seed):
    """With dominant columns, an estimate just within the target is not yet certified."""
    rng = np.random.default_rng(seed)
    counts = draw_counts(rng, 2000, 6000, (3, 40))
    unscaled = rng.lognormal(np.log([1e5, 1.7e9]), [0.5, 0.01], (2000, 2))
    X = sparse.hstack([counts, unscaled], format="csr")
    _, y = draw_labels(counts.sign(), rng, 2)
    result = LinearClassifier(C=100, max_passes=150, n_threads=1).fit(X, y).result_
    assert result.converged
    assert result.solver[0].endswith("dual")


def test_newton_passes_on_tall_sparse_data():
    """A preconditioner from a sample of the rows would miss most of these columns."""
    rng = np.random.default_rng(0)
    X, y = draw_labels(draw_counts(rng, 50_000, 2500, (16, 16)).sign(), rng, 2, 0.03, 0.3)
    model = LinearClassifier("logistic", C=100, solver="newton").fit(X, y)
    assert model.result_.converged
    assert model.result_.passes < 250


def test_multinomial_dual_solver_finishes_wide_counts():
    """The relative gap stays near 1 for several epochs, although the gap falls quickly."""
    rng = np.random.default_rng(0)
    X, y = draw_labels(draw_counts(rng, 400, 20_000, (80, 320)), rng, 5, 0.5, 0.3)
    result = LinearClassifier("multinomial", C=100).fit(X, y).result_
    assert result.converged
    assert "newton" not in result.solver


def test_few_classes_of_tall_sparse_data_share_passes():
    rng = np.random.default_rng(0)
    X, y = draw_labels(draw_counts(rng, 6000, 600, (20, 20)).sign(), rng, 3, 0.5, 1.0)
    model = LinearClassifier(C=0.1).fit(X, y)
    assert set(model.result_.solver) == {"lbfgs"}
    reference = LinearClassifier(C=0.1, solver="dual", tol=1e-8).fit(X, y)
    excess = 1 - np.divide(reference.result_.objective, model.result_.objective)
    assert np.all((excess >= -1e-8) & (excess <= model.gap_))
