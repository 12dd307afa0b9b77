"""Pickles name only public paths and hold a versioned state. See also tests/compatibility."""

import io
import pickle

import pytest
from numpy.testing import assert_array_equal

import swiftmargin as sm
from tests.estimators.problems import make_classes

X, y = make_classes("multiclass", n_rows=1000)
FITS = {
    "unfitted": sm.LinearClassifier,
    "classifier": lambda: sm.LinearClassifier(warm_start=True, probability=True).fit(X, y),
    "regressor": lambda: sm.LinearRegressor().fit(X, y),
    "search": lambda: sm.LinearClassifierCV(Cs=2).fit(X, y),
    "perceptron": lambda: sm.AcceleratedPerceptron().fit(X[:5], y[:5]),
    "stream": lambda: sm.AcceleratedPerceptron().partial_fit(X, y, range(4)),
}


class ClassifierSubclass(sm.LinearClassifier):
    pass


@pytest.mark.parametrize("fit", FITS.values(), ids=FITS)
def test_only_public_paths(fit):
    paths = set()

    class RecordingUnpickler(pickle.Unpickler):
        def find_class(self, module, name):
            paths.add(f"{module}.{name}")
            return super().find_class(module, name)

    model = fit()
    restored = RecordingUnpickler(io.BytesIO(pickle.dumps(model))).load()
    own_paths = {path for path in paths if not path.startswith("numpy")}
    assert own_paths == {f"swiftmargin.{type(model).__name__}"}
    assert vars(restored).keys() == vars(model).keys()


def test_training_data_is_excluded():
    model = sm.LinearClassifierCV(Cs=2, probability=True, scoring="f1_macro").fit(X, y)
    stored = pickle.dumps(model)
    assert len(stored) < 4000
    assert_array_equal(pickle.loads(stored).predict_proba(X), model.predict_proba(X))


def test_subclass_and_edited_attributes():
    model = ClassifierSubclass().fit(X, y)
    model.note, model.coef_ = "edited", -model.coef_
    restored = pickle.loads(pickle.dumps(model))
    assert (type(restored), restored.note) == (ClassifierSubclass, "edited")
    assert_array_equal(restored.decision_function(X), model.decision_function(X))


def test_newer_state_version():
    state = sm.LinearClassifier().__getstate__() | {"swiftmargin_state_version": 99}
    with pytest.raises(ValueError, match=r"version 99.*Upgrade swiftmargin"):
        sm.LinearClassifier().__setstate__(state)


def test_missing_parameter_gets_default():
    state = sm.LinearRegressor(C=3).__getstate__()
    del state["attributes"]["standardize"]
    restored = object.__new__(sm.LinearRegressor)
    restored.__setstate__(state)
    assert restored.get_params() == sm.LinearRegressor(C=3).get_params()
