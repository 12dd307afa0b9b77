"""A warm start after the data changed is as accurate as a cold start, and about as fast."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from .reference import (
    CLASSIFIER_LOSSES,
    LOSSES,
    assert_certified_optimum,
    create_estimator,
    make_problem,
)


@pytest.mark.parametrize("factor", [1e-6, 1e5, 1e9])
@pytest.mark.parametrize("solver", ["auto", "dual", "newton"])
@pytest.mark.parametrize("loss", LOSSES)
def test_warm_start_after_rescaling(loss, solver, factor):
    if (loss, factor) == ("quantile", 1e9):
        pytest.skip("The optimum, 1e-19, is below the loss of residuals at float64's resolution.")
    X, y = make_problem(loss, 12, 90)
    model = create_estimator(loss, solver=solver, warm_start=True).fit(X, y)
    if (loss, solver, factor) == ("epsilon_insensitive", "dual", 1e9):
        # Coordinate ascent leaves rows on the tube's edge, where their rounding error outweighs the
        # penalty. Only Newton's method moves them inside, so the dual solver must report failure.
        with pytest.warns(ConvergenceWarning, match="solver='auto'"):
            model.fit(X * factor, y)
        return
    assert_certified_optimum(model.fit(X * factor, y), X * factor, y)


@pytest.mark.parametrize("change", ["new rows", "permuted rows"])
@pytest.mark.parametrize("solver", ["auto", "dual"])
@pytest.mark.parametrize("loss", LOSSES)
def test_warm_start_on_different_rows_costs_at_most_one_extra_pass(loss, solver, change):
    X, y = make_problem(loss, 1000, 3000, density=0.01)
    X = normalize(sparse.csr_array(X))
    y = y if loss in CLASSIFIER_LOSSES else y / y.std()
    rows = np.arange(500, 1000) if change == "new rows" else np.arange(500)[::-1]
    cold = create_estimator(loss, solver=solver).fit(X[rows], y[rows])

    warm = create_estimator(loss, solver=solver, warm_start=True).fit(X[:500], y[:500])
    warm.fit(X[rows], y[rows])

    assert warm.result_.converged
    assert warm.result_.passes <= cold.result_.passes + 1


@pytest.mark.parametrize("loss", LOSSES)
def test_warm_start_on_same_rows_saves_passes(loss):
    X, y = make_problem(loss, 500, 3000, density=0.01)
    X = normalize(sparse.csr_array(X))
    model = create_estimator(loss, solver="dual", tol=1e-8, warm_start=True).fit(X, y)
    cold_passes = model.result_.passes
    assert model.fit(X, y).result_.passes <= cold_passes / 2
