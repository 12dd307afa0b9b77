"""Model files, pickles and stores written by release 0.1.0 load with their whole content."""

import json
import pickle
from pathlib import Path

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from swiftmargin import load_model, load_svmlight, save_model
from swiftmargin._cli import main
from tests.compatibility.snapshot import add_feature_names, take_snapshot

DIRECTORY = Path(__file__).with_name("release-0.1.0")
EXPECTED = json.loads((DIRECTORY / "expected.json").read_text())
INPUTS = dict(np.load(DIRECTORY / "inputs.npz"))
LOADERS = {
    ".model": load_model,
    ".pickle": lambda path: pickle.loads(path.read_bytes()),
    ".joblib": joblib.load,
}


def select_fixtures(predicate):
    return [name for name, expected in EXPECTED.items() if predicate(expected)]


def load_fixture(name):
    return LOADERS[Path(name).suffix](DIRECTORY / name)


def assert_contains(actual, expected, path):
    """Compare recursively. Later releases may add attributes, but not remove or change them."""
    if not isinstance(expected, dict):
        assert actual == expected, path
        return
    for key, value in expected.items():
        assert key in actual, f"{path}.{key} is missing"
        assert_contains(actual[key], value, f"{path}.{key}")


def assert_matches_snapshot(estimator, expected):
    actual = take_snapshot(estimator, INPUTS["X_test"])
    assert actual["class"] == expected["class"]
    assert_contains(actual["attributes"], expected["attributes"], actual["class"])
    assert actual["predictions"].keys() == expected["predictions"].keys()
    for method, array in expected["predictions"].items():
        assert actual["predictions"][method]["dtype"] == array["dtype"]
        if array["dtype"] == "float64":
            # The order of summation depends on the instruction set.
            assert_allclose(actual["predictions"][method]["values"], array["values"], atol=1e-12)
        else:
            assert actual["predictions"][method] == array


@pytest.mark.parametrize("name", EXPECTED)
def test_attributes_and_predictions(name):
    assert_matches_snapshot(load_fixture(name), EXPECTED[name])


@pytest.mark.parametrize("name", EXPECTED)
def test_pickle_round_trip(name):
    assert_matches_snapshot(pickle.loads(pickle.dumps(load_fixture(name))), EXPECTED[name])


@pytest.mark.parametrize("name", select_fixtures(lambda entry: entry["predictions"]))
def test_model_file_round_trip(name, tmp_path):
    save_model(load_fixture(name), tmp_path / "model")
    assert_matches_snapshot(load_model(tmp_path / "model"), EXPECTED[name])


@pytest.mark.parametrize("name", EXPECTED)
def test_refit(name):
    estimator = load_fixture(name)
    X, y = add_feature_names(estimator, INPUTS["X"]), INPUTS[EXPECTED[name]["target"]]
    assert estimator.fit(X, y).score(X, y) > 0.9


@pytest.mark.parametrize(
    "name", select_fixtures(lambda entry: entry["attributes"].get("warm_start"))
)
def test_warm_start_resumes(name):
    estimator = load_fixture(name)
    X, y = INPUTS["X"], INPUTS[EXPECTED[name]["target"]]
    cold_history, warm_history = [], []
    cold_start = clone(estimator).set_params(callback=cold_history.append).fit(X, y)
    estimator.set_params(callback=warm_history.append).fit(X, y)
    # Pass counts would not show it: a stored model may be short of today's stopping target.
    assert warm_history[0].gap < cold_history[0].gap / 100
    assert_allclose(estimator.result_.objective, cold_start.result_.objective, rtol=estimator.tol)


@pytest.mark.parametrize("name", select_fixtures(lambda entry: "resumed_coef" in entry))
def test_partial_fit_resumes(name):
    estimator = load_fixture(name)
    estimator.partial_fit(INPUTS["X"], INPUTS[EXPECTED[name]["target"]])
    assert estimator.n_samples_seen_ == EXPECTED[name]["attributes"]["n_samples_seen_"] + 30
    assert_allclose(estimator.coef_, EXPECTED[name]["resumed_coef"], rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("target", ["classes", "real", "multilabel"])
def test_store(target):
    X, y = load_svmlight(DIRECTORY / f"{target}.store")
    assert_array_equal(X.toarray(), INPUTS["X"], strict=True)
    assert_array_equal(y.toarray() if target == "multilabel" else y, INPUTS[target])


@pytest.mark.parametrize("data_suffix", [".svm", ".store"])
@pytest.mark.parametrize("name", [name for name in EXPECTED if name.startswith("cli_")])
def test_predict_command(name, data_suffix, tmp_path):
    target, output = EXPECTED[name]["target"], tmp_path / "predictions"
    paths = DIRECTORY / f"{target}{data_suffix}", DIRECTORY / name, output
    assert main(["predict", "-q", *map(str, paths)]) == 0
    expected = (DIRECTORY / name).with_suffix(".predictions")
    if target == "real":
        assert_allclose(np.loadtxt(output), np.loadtxt(expected), atol=1e-12)
    else:
        assert output.read_text() == expected.read_text()


@pytest.mark.parametrize(
    "name", [name for name in EXPECTED if name.endswith(".model") and not name.startswith("cli_")]
)
def test_saving_reproduces_format_1(name, tmp_path):
    """Identical bytes prove that release 0.1.0 can read what this release writes."""
    save_model(load_fixture(name), tmp_path / name)
    assert (tmp_path / name).read_bytes() == (DIRECTORY / name).read_bytes()
