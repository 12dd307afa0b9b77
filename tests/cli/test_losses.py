"""The multinomial, Huber, quantile and Poisson losses on the command line."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import dump_svmlight_file
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict

from swiftmargin import LinearClassifier, load_model
from tests.training.reference import LOSSES, create_estimator, make_problem


def write_problem(loss):
    X, y = make_problem(loss)
    dump_svmlight_file(X, y, "data", zero_based=False)
    return X, y


def format_flags(loss):
    flags = (f"--{name} {value}" for name, value in LOSSES[loss].parameters.items())
    return f"--loss {loss} --tol 1e-9 {' '.join(flags)}"


@pytest.mark.parametrize("loss", ["huber", "quantile", "poisson"])
def test_predictions_match_estimator(command, loss):
    X, y = write_problem(loss)
    command(f"train {format_flags(loss)} data model")
    command("predict data model predictions")
    expected = create_estimator(loss, tol=1e-9).fit(X, y).predict(X)
    assert_allclose(np.loadtxt("predictions"), expected, atol=1e-2)
    assert_allclose(load_model("model").predict(X), np.loadtxt("predictions"))


@pytest.mark.parametrize("loss", ["huber", "quantile", "poisson"])
def test_search_is_scored_by_loss(command, loss):
    X, y = write_problem(loss)
    summary = command.run_json(f"train {format_flags(loss)} --Cs 0.5 -v 2 data model")
    definition, means = LOSSES[loss], []
    for train, test in KFold(2).split(X):
        model = create_estimator(loss, C=0.5, tol=1e-9).fit(X[train], y[train])
        scores = X[test] @ model.coef_ + model.intercept_
        means.append(definition.compute_value(scores, y[test], **definition.parameters).mean())
    assert summary["scoring"] == f"neg_mean_{loss}_loss"
    assert_allclose(summary["score"], -np.mean(means), rtol=1e-3)


def test_poisson_cross_validation_scores_rates(command):
    X, y = write_problem("poisson")
    summary = command.run_json(f"train {format_flags('poisson')} -v {len(y)} data")
    rates = cross_val_predict(create_estimator("poisson", tol=1e-9), X, y, cv=LeaveOneOut())
    assert_allclose(summary["mean_squared_error"], np.mean((rates - y) ** 2), rtol=1e-3)


def test_multinomial_probabilities(command):
    X, y = make_problem("squared")
    y = np.digitize(y, [-1, 1])
    dump_svmlight_file(X, y, "data", zero_based=False)
    command("train --loss multinomial --tol 1e-10 -w2 3 data model")
    command("predict --probabilities data model predictions")
    expected = LinearClassifier("multinomial", class_weight={2: 3}, tol=1e-10).fit(X, y)
    probabilities = np.loadtxt("predictions", skiprows=1)[:, 1:]
    assert_allclose(probabilities, expected.predict_proba(X), atol=1e-4)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--loss poisson", "y contains -"),
        ("--loss poisson --format liblinear", "cannot store the log link"),
        ("--loss huber --quantile 0.3", "--quantile does not apply to the huber loss"),
    ],
)
def test_invalid_use(command, flags, message):
    write_problem("squared")
    assert message in command.run_failing(f"train {flags} data model")
