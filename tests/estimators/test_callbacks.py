"""scikit-learn's callback API. Its own checks of that API run in test_contract.py."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.callback import AutoPropagatedCallbackMixin, FitCallback, ScoringMonitor
from sklearn.model_selection import GridSearchCV

from swiftmargin import AcceleratedPerceptron, LinearClassifier, LinearClassifierCV
from tests.estimators.problems import make_classes


class Recorder(FitCallback):
    def __init__(self, *, stops=False):
        self.stops, self.events = stops, []

    def on_fit_task_end(self, estimator, context):
        self.events.append(context.task_name)
        return self.stops

    def teardown(self, estimator, context):
        self.events.append("teardown")


class PropagatedRecorder(AutoPropagatedCallbackMixin, Recorder):
    max_propagation_depth = None


def test_passes_are_subtasks():
    X, y = make_classes()
    recorder, reports = Recorder(), []
    model = LinearClassifier(solver="newton", callback=reports.append)
    model.set_callbacks(recorder).fit(X, y)
    assert len(reports) > 1
    assert recorder.events == ["newton-pass"] * len(reports) + ["fit", "teardown"]
    restored = pickle.loads(pickle.dumps(model.set_params(callback=None)))
    assert_array_equal(restored.coef_, LinearClassifier(solver="newton").fit(X, y).coef_)


def test_callback_stops_fit():
    model = LinearClassifier(tol=1e-12).set_callbacks(Recorder(stops=True)).fit(*make_classes())
    assert model.result_.stop_reason == "callback"


def test_failed_fit_tears_down_and_keeps_model():
    X, y = make_classes()
    recorder, model = Recorder(), LinearClassifier().fit(X, y)
    attributes = dict(vars(model.set_callbacks(recorder)))
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X * np.nan, y)
    assert recorder.events == ["teardown"]
    assert vars(model).keys() == attributes.keys()
    assert model.coef_ is attributes["coef_"]


def test_partial_fit_is_a_task():
    recorder = Recorder()
    AcceleratedPerceptron().set_callbacks(recorder).partial_fit(*make_classes(), classes=[0, 1])
    assert recorder.events == ["partial_fit", "teardown"]


def test_callbacks_propagate_from_meta_estimator():
    recorder = PropagatedRecorder()
    search = GridSearchCV(LinearClassifier(solver="newton"), {"C": [1]}, cv=2)
    search.set_callbacks(recorder).fit(*make_classes())
    assert "newton-pass" in recorder.events
    assert recorder.events.count("teardown") == 1


@pytest.mark.parametrize("model", [LinearClassifier(), LinearClassifierCV(Cs=2, n_threads=2)])
def test_validation_data_is_routed_to_monitor(model):
    X, y = make_classes()
    with config_context(enable_metadata_routing=True):
        monitor = ScoringMonitor(scoring_val="accuracy")
        monitor.set_on_fit_task_end_request(X_val=True, y_val=True)
        model.set_callbacks(monitor).fit(X[:200], y[:200], X_val=X[200:], y_val=y[200:])
    [entry] = monitor.get_logs().val_scores
    assert entry["accuracy"] == model.score(X[200:], y[200:])


def test_metadata_without_routing_is_rejected():
    with pytest.raises(TypeError, match="X_val"):
        LinearClassifier().set_callbacks(Recorder()).fit(*make_classes(), X_val=None)
