"""Reading the current model from the callback of a fit."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.datasets import make_classification

from swiftmargin import LinearClassifier, LinearRegressor

X, Y = make_classification(200, 30, n_informative=10, n_classes=3, random_state=0)


@pytest.mark.parametrize("y", [Y, Y == 0], ids=["multiclass", "binary"])
@pytest.mark.parametrize(
    "estimator",
    [
        *(
            LinearClassifier(loss, solver=solver)
            for loss in ("squared_hinge", "hinge", "multinomial")
            for solver in ("dual", "newton")
        ),
        LinearClassifier(l1_ratio=1),
        LinearRegressor(),
    ],
    ids=lambda estimator: f"{estimator.loss}-{estimator.solver}",
)
def test_reading_preserves_convergence(estimator, y):
    estimator = clone(estimator).set_params(C=0.05)
    expected, coef = clone(estimator).fit(X, y), np.zeros((3, 30))

    def store_coef(progress):
        coef[list(progress.problems)] = progress.coef

    estimator.set_params(callback=store_coef).fit(X, y)
    assert_allclose(estimator.result_.objective, expected.result_.objective, rtol=2e-4)
    actual = np.atleast_2d(estimator.coef_)
    assert_allclose(coef[: len(actual)], actual, atol=1e-2)


@pytest.mark.parametrize("solver", ["dual", "newton"])
def test_early_stopping_returns_the_model_that_was_read(solver):
    history = []

    def stop_at_second_call(progress):
        history.append((progress, progress.coef, progress.intercept))
        return len(history) == 2

    model = LinearClassifier("logistic", solver=solver, tol=0, callback=stop_at_second_call)
    model.fit(X, Y == 0)
    progress, coef, intercept = history[-1]
    assert np.abs(coef - history[0][1]).max() > 1e-4
    assert_allclose(model.coef_, coef, atol=1e-6)
    assert_allclose(model.intercept_, intercept, atol=1e-6)
    assert pickle.loads(pickle.dumps(progress)) == progress
    with pytest.raises(AttributeError, match="only during the callback"):
        progress.coef  # noqa: B018
