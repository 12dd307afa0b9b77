"""The types that the package declares agree with its behavior."""

from typing import get_args

import pytest

from swiftmargin import LinearClassifier, LinearRegressor, load_model, save_model
from swiftmargin._core import training as core_training
from swiftmargin._training import options


def test_literals_match_core():
    assert set(get_args(options.ClassifierLoss)) == set(options.CLASSIFIER_LOSSES)
    assert set(get_args(options.RegressorLoss)) == set(options.REGRESSOR_LOSSES)
    assert set(get_args(options.SolverName)) == set(core_training.SolverChoice.__members__)


def test_load_model_checks_expected_type(tmp_path):
    path = tmp_path / "model"
    save_model(LinearRegressor(C=3).fit([[0], [1]], [0, 1]), path)
    assert load_model(path, expected_type=LinearRegressor).C == 3
    with pytest.raises(TypeError, match=r"holds a LinearRegressor, but .*LinearClassifier"):
        load_model(path, expected_type=LinearClassifier)
