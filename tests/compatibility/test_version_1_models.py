"""Model files of format version 1 whose contents are known independently of any release."""

from pathlib import Path

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose
from sklearn.base import clone

from swiftmargin import load_model

DIRECTORY = Path(__file__).with_name("version_1_models")
# The training data of all files but version-1.model.
y = np.arange(60) % 3
X = 8 * np.eye(3, 4)[y] + np.random.default_rng(0).normal(size=(60, 4))


def test_classifier():
    model = load_model(DIRECTORY / "version-1.model")
    frame = pd.DataFrame({"length": [2.0], "links": [1.0]})
    # The training rows were (1, 0) for spam and (-1, 0) for ham, five times each. With C = 2 the
    # objective is w^2 / 2 + 20 (1 - w)^2, so w = 40 / 41.
    assert_allclose(model.decision_function(frame), [80 / 41])
    assert model.predict(frame).tolist() == ["spam"]
    assert model.predict_proba(frame)[0, 1] > 0.9
    assert (model.C, model.zero_based_, model.result_.converged) == (2, False, True)


def test_perceptron():
    model = load_model(DIRECTORY / "version-1-perceptron.model")
    assert model.result_.stop_reason == ("converged",) * 3
    assert (model.separated_, model.n_samples_seen_, model.score(X, y)) == (True, 60, 1)


def test_streaming_perceptron():
    model = load_model(DIRECTORY / "version-1-stream.model")
    initial_coef = model.coef_.copy()
    model.partial_fit(X, y)
    assert (model.n_samples_seen_, model.score(X, y)) == (120, 1)
    assert not np.array_equal(model.coef_, initial_coef)


def test_search():
    model = load_model(DIRECTORY / "version-1-search.model")
    assert (model.C_, model.Cs_.tolist(), model.best_score_) == (1, [1, 2], 1)
    assert model.scores_.shape == (5, 2)


def test_warm_start():
    model = load_model(DIRECTORY / "version-1-warm.model")
    assert model.fit(X, y).result_.passes < clone(model).fit(X, y).result_.passes
