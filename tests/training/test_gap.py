"""Every solver reaches the optimum of every loss, and ``gap_`` never understates the error."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from swiftmargin import LinearClassifier

from .reference import (
    CLASSIFIER_LOSSES,
    INTERCEPTS,
    LOSSES,
    assert_valid_gap,
    compute_objective,
    compute_optimum,
    create_estimator,
    make_problem,
)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("loss", LOSSES)
def test_gap_is_valid_at_every_pass_limit(loss, intercept, weighted):
    X, y = make_problem(loss)
    weights = np.random.default_rng(1).integers(0, 4, len(y)) if weighted else np.ones(len(y))
    optimum = compute_optimum(create_estimator(loss, **INTERCEPTS[intercept]), X, y, weights)

    for solver in ("dual", "newton"):
        for max_passes in (1, 3, 6, 12):
            model = create_estimator(
                loss, solver=solver, max_passes=max_passes, **INTERCEPTS[intercept]
            )
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model.fit(X, y, weights)
            assert_valid_gap(model, X, y, weights, optimum=optimum)
            assert model.result_.converged == (model.gap_[0] <= model.tol)

        model = create_estimator(loss, solver=solver, tol=1e-8, **INTERCEPTS[intercept]).fit(
            X, y, weights
        )
        assert model.gap_[0] <= 1e-8
        assert_valid_gap(model, X, y, weights, optimum=optimum)


@pytest.mark.parametrize("seed", range(40))
def test_random_problem_converges_without_modifying_input(seed):
    rng = np.random.default_rng(seed)
    loss = list(LOSSES)[seed % len(LOSSES)]
    X, y = make_problem(loss, rng.integers(8, 50), rng.integers(1, 40), seed, rng.uniform(0.1, 1))
    y[:2] = LOSSES[loss].convert_targets([-1, 1])
    X = (X * 10 ** rng.uniform(-1, 1, X.shape[1])).astype(rng.choice(["float32", "float64"]))
    X = [np.asarray, np.asfortranarray, sparse.csr_array, sparse.csc_array][seed % 4](X)
    weights = rng.exponential(size=len(y))
    originals = X.copy(), y.copy(), weights.copy()
    options = INTERCEPTS[rng.choice(list(INTERCEPTS))]

    model = create_estimator(loss, C=10 ** rng.uniform(-3, 1), **options).fit(X, y, weights)

    assert model.result_.converged
    assert_valid_gap(model, X.astype(float), y, weights)
    assert (originals[0] != X).sum() == 0
    assert_array_equal(y, originals[1])
    assert_array_equal(weights, originals[2])


@pytest.mark.parametrize("C", [0.1, 100])
@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("loss", CLASSIFIER_LOSSES)
@pytest.mark.parametrize("class_count", [3, 7, 19])
def test_gap_of_fused_float32_classes(loss, intercept, C, class_count):
    rng = np.random.default_rng(0)
    X = sparse.random_array((150, 400), density=0.05, format="csr", random_state=rng)
    y = rng.integers(0, class_count, 150)
    options = {"C": C, **INTERCEPTS[intercept]}

    fused = LinearClassifier(loss, solver="dual", n_threads=1, **options).fit(X, y)

    assert fused.result_.converged
    for problem in (0, class_count - 1) if class_count < 16 else (0, 9, 18):
        signs = np.where(y == problem, 1.0, -1.0)
        binary = LinearClassifier(loss, solver="newton", tol=1e-9, **options).fit(X, signs)
        assert_valid_gap(
            fused, X, signs, problem=problem, optimum=compute_objective(binary, X, signs)
        )


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("shape", "C"), [((10_000, 12), 10), ((1500, 2500), 30)])
def test_solvers_agree_with_subsampling_shrinking_and_momentum(loss, shape, C):
    X, y = make_problem(loss, *shape, density=4 / shape[1])
    X = sparse.csr_array(X)
    models = [create_estimator(loss, solver=solver, C=C).fit(X, y) for solver in ("dual", "newton")]

    objectives = [compute_objective(model, X, y) for model in models]
    assert_allclose([model.result_.objective[0] for model in models], objectives, rtol=1e-9)
    for model, own, other in zip(models, objectives, objectives[::-1], strict=True):
        assert own - other <= model.gap_[0] * own + 1e-9
    assert models[0].result_.solver == ("accelerated dual",)


@pytest.mark.parametrize("solver", ["auto", "dual", "newton"])
@pytest.mark.parametrize("options", [{"tol": 1e-12}, {"C": 1e-12}])
def test_tight_tolerance_and_strong_penalty(solver, options):
    X, y = make_problem("squared_hinge")
    model = LinearClassifier(solver=solver, **options).fit(X, y)
    assert model.gap_[0] <= model.tol
    assert_valid_gap(model, X, y)


@pytest.mark.parametrize("solver", ["dual", "newton"])
@pytest.mark.parametrize("loss", LOSSES)
def test_weights_equal_repeated_rows(loss, solver):
    X, y = make_problem(loss)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    weighted = create_estimator(loss, solver=solver, tol=1e-10).fit(X, y, weights)
    repeated = create_estimator(loss, solver=solver, tol=1e-10).fit(
        X.repeat(weights, 0), y.repeat(weights)
    )
    # The objective is 1-strongly convex in w, so each lies within sqrt(2 gap) of the optimum.
    radius = np.sqrt(2e-10 * weighted.result_.objective[0])
    assert np.linalg.norm(weighted.coef_ - repeated.coef_) <= 2 * radius < 1e-3


@pytest.mark.parametrize("solver", ["dual", "newton"])
@pytest.mark.parametrize("loss", LOSSES)
def test_warm_start_reaches_new_optimum(loss, solver):
    X, y = make_problem(loss)
    model = create_estimator(loss, solver=solver, warm_start=True).fit(X, y)
    assert_valid_gap(model.set_params(C=0.2).fit(X, y), X, y)
    y = LOSSES[loss].convert_targets(-y)
    assert_valid_gap(model.set_params(fit_intercept=False).fit(X, y), X, y)


def test_max_passes_warning_names_gap_and_cause():
    X, y = make_problem("squared_hinge")
    with pytest.warns(ConvergenceWarning, match=r"(?=.*relative gap).*max_passes=1\b"):
        model = LinearClassifier(solver="dual", max_passes=1).fit(X, y)
    assert model.result_.stop_reason == "max_passes"
