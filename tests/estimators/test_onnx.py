"""ONNX export, in onnx's reference evaluator or, under .ci/onnxruntime, in onnxruntime."""

import os
import pickle
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx.checker import check_model
from onnx.reference import ReferenceEvaluator
from sklearn.base import clone, is_regressor
from sklearn.exceptions import NotFittedError

from swiftmargin import (
    AcceleratedPerceptron,
    LinearClassifier,
    LinearClassifierCV,
    LinearOneClassSVM,
    LinearRegressor,
    LinearRegressorCV,
    to_onnx,
)
from tests.estimators.problems import KINDS, make_classes

METHODS = {"prediction": "predict", "scores": "decision_function", "probabilities": "predict_proba"}


def run_onnx(model, X):
    check_model(model, full_check=True)
    if interpreter := os.environ.get("ONNXRUNTIME_PYTHON"):
        command = [interpreter, "-I", Path(__file__).with_name("onnx_session.py")]
        request = pickle.dumps((model.SerializeToString(), X))
        outputs = pickle.loads(subprocess.check_output(command, input=request))
    else:
        outputs = ReferenceEvaluator(model).run(None, {"X": X})
    return {info.name: values for info, values in zip(model.graph.output, outputs, strict=True)}


def assert_same_outputs(estimator, X, dtype=np.float64):
    X = X.astype(dtype)
    outputs = run_onnx(to_onnx(estimator, dtype=dtype), X)
    assert list(outputs) == [name for name in METHODS if hasattr(estimator, METHODS[name])]
    for name, actual in outputs.items():
        expected = getattr(estimator, METHODS[name])(X)
        if name == "prediction" and not is_regressor(estimator):
            assert actual.tolist() == expected.tolist()
        else:
            assert actual.dtype == dtype
            assert actual.shape == expected.shape
            tolerance = 1000 * np.finfo(dtype).eps
            assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "estimator",
    [
        LinearClassifier("logistic"),
        LinearClassifier(probability=True, C=1e-3),
        LinearClassifierCV(Cs=2, cv=2),
        AcceleratedPerceptron(max_passes=2),
    ],
    ids=["logistic", "calibrated", "search", "perceptron"],
)
def test_classifier(estimator, kind, dtype):
    X, y = make_classes(kind)
    assert_same_outputs(clone(estimator).fit(X, y), X, dtype)


def test_one_class_svm():
    X, _ = make_classes()
    assert_same_outputs(LinearOneClassSVM().fit(X[:100] + 1), X[100:] + 1)


def test_sparse_weights():
    X, y = make_classes("multiclass")
    assert_same_outputs(LinearClassifier(prune_threshold=0.05).fit(X, y), X)


@pytest.mark.parametrize("probability", [False, True])
def test_multinomial(probability):
    X, y = make_classes("multiclass")
    assert_same_outputs(LinearClassifier("multinomial", probability=probability).fit(X, y), X)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("columns", [0, [0], [0, 1]])
@pytest.mark.parametrize("estimator", [LinearRegressor("poisson"), LinearRegressorCV(Cs=2, cv=2)])
def test_regressor(estimator, columns, dtype):
    X, _ = make_classes()
    assert_same_outputs(clone(estimator).fit(X, np.exp(X[:, columns])), X, dtype)


@pytest.mark.parametrize(
    "labels", [["no", "sí"], [False, True], [0.5, 1.5], np.array([3, 2**62], dtype=object)]
)
def test_labels_are_preserved(labels):
    X, y = make_classes()
    assert_same_outputs(LinearClassifier().fit(X, np.asarray(labels)[y]), X)


@pytest.mark.parametrize("kind", KINDS)
def test_ties_and_extreme_scores(kind):
    X, y = make_classes(kind)
    estimator = LinearClassifier("logistic", fit_intercept=False).fit(X, y)
    X = np.vstack([0 * X[0], 50 * X[:5], 1e6 * X[:5]])
    outputs = run_onnx(to_onnx(estimator), X)
    assert_array_equal(outputs["prediction"], estimator.predict(X))
    assert_allclose(outputs["probabilities"], estimator.predict_proba(X), rtol=1e-6, atol=1e-300)


def test_invalid_arguments():
    with pytest.raises(NotFittedError):
        to_onnx(LinearClassifier())
    with pytest.raises(TypeError, match="got str"):
        to_onnx("model")
    estimator = LinearRegressor().fit([[0], [1]], [0, 1])
    with pytest.raises(ValueError, match="float32 or float64, not int64"):
        to_onnx(estimator, dtype=np.int64)
    estimator.coef_ = np.array([1e50])
    with pytest.raises(ValueError, match="float32 cannot hold"):
        to_onnx(estimator, dtype=np.float32)
