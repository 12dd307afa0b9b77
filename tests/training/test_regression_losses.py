"""The Huber, quantile and Poisson losses. Tests that are parametrized by loss also cover them."""

import io

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import PoissonRegressor, QuantileRegressor
from sklearn.metrics import make_scorer, mean_pinball_loss

from swiftmargin import LinearRegressor, LinearRegressorCV, load_model, save_model

from .reference import assert_certified_optimum, create_estimator, make_problem

SOLVERS = ["dual", "newton"]


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_poisson_matches_scikit_learn(solver, fit_intercept):
    X, counts = make_problem("poisson")
    exposure = np.random.default_rng(1).uniform(0.1, 2, len(X))
    data = X, counts / exposure, exposure
    model = LinearRegressor("poisson", solver=solver, tol=1e-11, fit_intercept=fit_intercept)
    expected = PoissonRegressor(alpha=1 / exposure.sum(), tol=1e-12, fit_intercept=fit_intercept)
    assert_allclose(model.fit(*data).predict(X), expected.fit(*data).predict(X), rtol=1e-4)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("scale", [1e-8, 1e6, 1e15])
def test_poisson_target_scale(scale, fit_intercept):
    X, y = make_problem("poisson")
    model = LinearRegressor("poisson", fit_intercept=fit_intercept).fit(X, scale * y)
    assert_certified_optimum(model, X, scale * y)


def test_poisson_with_one_huge_count():
    X, y = make_problem("poisson", n_rows=300)
    X[0, 0], y[0] = 50.0, 1e9
    assert_certified_optimum(LinearRegressor("poisson").fit(X, y), X, y)


@pytest.mark.parametrize("value", [0.0, 3.0])
def test_poisson_constant_target(value):
    X, _ = make_problem("poisson")
    model = LinearRegressor("poisson").fit(X, np.full(len(X), value))
    assert model.result_.solver == ("constant",)
    assert_allclose(model.predict(X), value, atol=1e-300)


def test_poisson_predictions_are_positive_and_finite():
    X, y = make_problem("poisson")
    predicted = LinearRegressor("poisson").fit(X, y).predict(X * 1e12)
    assert 0 < predicted.min() < 1e-300
    assert 1e300 < predicted.max() < np.inf


def test_negative_poisson_target_is_rejected():
    X, y = make_problem("poisson")
    y[17] = -0.5
    with pytest.raises(ValueError, match=r"y contains -0\.5 at row 17\. The poisson loss"):
        LinearRegressor("poisson").fit(X, y)
    with pytest.raises(ValueError, match="at row 17, column 1"):
        LinearRegressor("poisson").fit(X, np.column_stack([abs(y), y]))


@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9])
def test_quantile_matches_linear_program(quantile):
    X, y = make_problem("quantile", n_rows=200)
    model = LinearRegressor("quantile", quantile=quantile, C=1e6, tol=1e-7).fit(X, y)
    expected = QuantileRegressor(quantile=quantile, alpha=0).fit(X, y)
    losses = [mean_pinball_loss(y, fit.predict(X), alpha=quantile) for fit in (model, expected)]
    assert_allclose(*losses, rtol=1e-6)


@pytest.mark.parametrize(
    ("loss", "scoring", "factor"),
    [
        ("poisson", "neg_mean_poisson_deviance", 0.5),
        ("quantile", make_scorer(mean_pinball_loss, alpha=0.9, greater_is_better=False), 1.0),
    ],
)
def test_search_is_scored_by_loss(loss, scoring, factor):
    X, y = make_problem(loss)
    data = X, np.column_stack([y, y[::-1]]) if loss == "quantile" else y, np.linspace(1, 2, len(y))
    search = LinearRegressorCV(loss, Cs=[0.01, 1], cv=3, quantile=0.9)
    scores = search.fit(*data).scores_
    assert_allclose(scores, factor * search.set_params(scoring=scoring).fit(*data).scores_)


def test_huber_with_large_delta_is_squared_loss():
    X, y = make_problem("huber")
    model = LinearRegressor("huber", delta=1e3, tol=1e-12).fit(X, y)
    assert_allclose(model.coef_, LinearRegressor(tol=1e-12).fit(X, y).coef_, atol=1e-5)


@pytest.mark.parametrize("scale", [1e3, 1e6])
def test_huber_with_small_delta(scale):
    X, y = make_problem("huber", n_rows=300)
    model = LinearRegressor("huber", C=scale).fit(X, scale * y)
    assert_certified_optimum(model, X, scale * y)


@pytest.mark.parametrize(
    ("name", "value"),
    [("delta", 0), ("delta", np.inf), ("quantile", 0), ("quantile", 1), ("quantile", "0.5")],
)
def test_invalid_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must be"):
        LinearRegressor("huber" if name == "delta" else name, **{name: value}).fit([[0]], [0])


@pytest.mark.parametrize(
    ("model", "version"),
    [
        (LinearRegressor("huber"), 1),
        (create_estimator("quantile"), 2),
        (LinearRegressor("poisson"), 2),
    ],
)
def test_model_file(model, version):
    (X, y), file = make_problem(model.loss), io.BytesIO()
    save_model(model.fit(X, y), file)
    loaded = load_model(io.BytesIO(file.getvalue()))
    assert f'"version": {version}'.encode() in file.getvalue()
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.predict(X), model.predict(X))
