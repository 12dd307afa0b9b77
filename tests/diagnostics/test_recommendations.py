"""Following each recommendation of a report achieves what it states."""

import json

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer, load_wine

import swiftmargin as sm
from swiftmargin.datasets import make_separable

SOLVERS = [sm.sgd, sm.accelerated_sgd]


def make_linear_system():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 5))
    return X, X @ rng.normal(size=5) + 1


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize(
    "load", [lambda: make_separable(500, 8), lambda: load_wine(return_X_y=True)]
)
def test_recommended_perceptron_separates(load, fit_intercept):
    X, y = load()
    text = sm.check_growth(X, y, fit_intercept=fit_intercept).advice[0].text
    call = (
        "AcceleratedPerceptron()" if fit_intercept else "AcceleratedPerceptron(fit_intercept=False)"
    )
    assert call in text
    assert sm.AcceleratedPerceptron(fit_intercept=fit_intercept).fit(X, y).score(X, y) == 1


@pytest.mark.filterwarnings("ignore:The data were not separated")
def test_separator_is_recommended_when_perceptron_fails():
    X, y = load_breast_cancer(return_X_y=True)
    assert not sm.AcceleratedPerceptron().fit(X, y).separated_
    report = sm.check_growth(X, y)
    assert "AcceleratedPerceptron" not in report.advice[0].text
    assert "coef in each of report.problems" in report.advice[0].text
    assert sm.FiniteSum(X, y, **report.problem_options).error_rate(report.problems[0].coef) == 0


@pytest.mark.parametrize("source", ["theory", "practical"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_settings_solve_checked_problem(solver, source):
    X, y = make_linear_system()
    report = sm.check_growth(X, y, loss="squared")
    problem = sm.FiniteSum(X, y, **report.problem_options)
    result = solver(problem, max_passes=200, **report.settings[solver.__name__][source])
    assert result.loss < 1e-4 * result.history.loss[0]


@pytest.mark.parametrize("solver", SOLVERS)
def test_practical_settings_match_defaults(solver):
    X, y = load_wine(return_X_y=True)
    report = sm.check_growth(X, y == 0)
    problem = sm.FiniteSum(X, y == 0, **report.problem_options)
    result = solver(problem, **report.settings[solver.__name__]["practical"])
    assert result.converged
    assert result.passes <= solver(problem).passes


@pytest.mark.parametrize("source", ["theory", "practical"])
@pytest.mark.parametrize("solver", SOLVERS)
def test_settings_reject_different_problem(solver, source):
    X, y = make_separable(100, 4)
    content = json.loads(json.dumps(sm.check_growth(X, y).to_dict()))
    settings = content["settings"][solver.__name__][source]
    with pytest.raises(
        ValueError, match="fit_intercept=True, but this one has fit_intercept=False"
    ):
        solver(sm.FiniteSum(X, y), **settings)
    with pytest.raises(ValueError, match="loss='squared_hinge', but this one has loss='logistic'"):
        solver(sm.FiniteSum(X, y, loss="logistic", fit_intercept=True), **settings)
