"""Calls from many Python threads. .ci/free-threaded runs these tests without the GIL."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import dump_svmlight_file

import swiftmargin
from swiftmargin import AcceleratedPerceptron, FiniteSum, LinearClassifier, LinearClassifierCV
from tests.estimators.problems import make_classes

THREAD_COUNT = 8


def assert_same_in_all_threads(compute):
    barrier = threading.Barrier(THREAD_COUNT)

    def run_after_barrier(_):
        barrier.wait()
        return compute()

    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        results = list(pool.map(run_after_barrier, range(THREAD_COUNT)))
    expected = compute()
    for result in results:
        assert_array_equal(result, expected)


@pytest.mark.parametrize(
    "fit",
    [
        lambda X, y: LinearClassifier("hinge", solver="dual", C=0.1).fit(X, y),
        lambda X, y: LinearClassifier("logistic", l1_ratio=1).fit(X, y),
        lambda X, y: LinearClassifier("multinomial").fit(X, y),
        lambda X, y: LinearClassifierCV(Cs=2, cv=2, probability=True).fit(X, y),
        lambda X, y: LinearClassifier().partial_fit(X, y, classes=range(4)),
        lambda X, y: AcceleratedPerceptron().partial_fit(X, y, classes=range(4)),
    ],
    ids=["dual", "l1", "multinomial", "search", "stream", "perceptron"],
)
def test_fits_share_data(fit):
    X, y = make_classes("multiclass")
    assert_same_in_all_threads(lambda: fit(X, y).coef_)


def test_predictions_and_pickles_share_estimator():
    X, y = make_classes("multiclass")
    model = LinearClassifier("logistic").fit(X, y)
    assert_same_in_all_threads(lambda: [model.predict_proba(row[None]) for row in X[:50]])
    assert_same_in_all_threads(lambda: pickle.loads(pickle.dumps(model)).predict(X))


def test_sgd_runs_share_problem():
    problem = FiniteSum(*swiftmargin.datasets.make_separable(200, 10, margin=0.1))
    assert_same_in_all_threads(lambda: swiftmargin.accelerated_sgd(problem).coef)


def test_readers_share_file(tmp_path):
    path = str(tmp_path / "data")
    dump_svmlight_file(*make_classes(), path)
    assert_same_in_all_threads(lambda: swiftmargin.load_svmlight(path)[0].toarray())
