"""The ratios at one point, against explicit per-row gradients."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from swiftmargin import FiniteSum, Objective, growth_ratios, sgd

from .reference import append_ones, compute_losses_and_gradients, compute_second_moment


@pytest.mark.parametrize("loss", ["squared_hinge", "logistic", "squared"])
@pytest.mark.parametrize("layout", [np.asarray, csr_array])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_ratios_match_explicit_gradients(loss, layout, fit_intercept):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 30)), rng.choice([-1.0, 1.0], 20_000)
    coef = rng.normal(size=30 + fit_intercept)
    problem = FiniteSum(layout(X), y, loss=loss, fit_intercept=fit_intercept, n_threads=2)

    ratios = growth_ratios(problem, coef, optimum=0.1)

    losses, gradients = compute_losses_and_gradients(append_ones(X, fit_intercept), y, coef, loss)
    moment = compute_second_moment(gradients)
    assert_allclose(ratios.strong, moment / np.sum(gradients.mean(axis=0) ** 2), rtol=1e-10)
    assert_allclose(ratios.weak, moment / (2 * problem.L * (losses.mean() - 0.1)), rtol=1e-10)


def test_integer_weights_equal_repeated_rows():
    rng = np.random.default_rng(0)
    X, y, counts = rng.normal(size=(40, 3)), rng.choice([-1, 1], 40), rng.integers(0, 4, 40)
    weighted = growth_ratios(FiniteSum(X, y, sample_weight=counts), np.ones(3))
    repeated = growth_ratios(FiniteSum(X.repeat(counts, axis=0), y.repeat(counts)), np.ones(3))
    assert_allclose([weighted.strong, weighted.weak], [repeated.strong, repeated.weak])


@pytest.mark.parametrize("L", [None, 0.25])
def test_coordinate_objective_ratios_equal_dimension(L):
    # f_i = w_i^2 / 2, so the mean squared gradient is |w|^2 / 4 and the gradient is w / 4.
    problem = Objective(
        lambda coef, rows: np.mean(coef[rows] ** 2) / 2,
        lambda coef, rows: np.bincount(rows, coef[rows], 4) / len(rows),
        n_samples=4,
        n_parameters=4,
        L=L,
    )
    ratios = growth_ratios(problem, [1.0, -2.0, 3.0, 0.5])
    assert (ratios.strong, ratios.weak) == (4, L and 4)


def test_ratios_at_zero_gradient():
    fitted = growth_ratios(FiniteSum([[1.0], [-1.0]], [1, -1]), [2.0])
    assert (fitted.strong, fitted.weak) == (None, None)
    assert growth_ratios(FiniteSum([[1.0], [1.0]], [1, -1]), [0.0]).strong == math.inf


def test_ratios_in_callback():
    rng = np.random.default_rng(0)
    problem = FiniteSum(rng.normal(size=(20, 30)), rng.normal(size=20), loss="squared")
    history = []
    result = sgd(
        problem,
        max_passes=5,
        callback=lambda snapshot: history.append(growth_ratios(problem, snapshot.coef)),
    )
    assert_allclose([ratios.gradient_norm for ratios in history], result.history.gradient_norm)


@pytest.mark.parametrize(
    ("coef", "optimum", "message"),
    [
        ([1e200], 0, "overflows"),
        ([np.nan], 0, "index 0"),
        ([0, 0], 0, "shape"),
        ([0], 9, "above"),
    ],
)
def test_invalid_arguments_are_rejected(coef, optimum, message):
    with pytest.raises(ValueError, match=message):
        growth_ratios(FiniteSum([[1.0], [1.0]], [1, -1]), coef, optimum=optimum)
