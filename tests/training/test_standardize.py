"""``standardize=True`` equals a fit on explicitly scaled columns, without a copy of X."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from tests.memory import skip_under_tsan

from .reference import (
    INTERCEPTS,
    LOSSES,
    assert_certified_optimum,
    create_estimator,
    get_solution,
    make_problem,
)

PEAK_MEMORY_SCRIPT = """
import sys
from pathlib import Path
import numpy as np
from scipy import sparse
from swiftmargin import LinearClassifier

def read_memory_bytes(key):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(key))

rng = np.random.default_rng(0)
values = rng.random((10_000, 500))
y = values[:, 0] + rng.random(10_000) > 1
X = sparse.csr_array(values) if sys.argv[1] == "sparse" else values
model = LinearClassifier(solver=sys.argv[2], standardize=True, C=1e-4, tol=1e-2, n_threads=1)
model.fit(X[:50], y[:50])  # Completes the lazy imports.
Path("/proc/self/clear_refs").write_text("5")  # Resets the peak resident set size.
baseline = read_memory_bytes("VmRSS")
model.fit(X, y)
print((read_memory_bytes("VmHWM") - baseline) / values.nbytes, model.score(X, y))
"""


def assert_matches_scaled_columns(model, X, y, weights, deviations):
    explicit = create_estimator(model.loss).set_params(
        **model.get_params() | {"standardize": False}
    )
    explicit.fit(X / deviations, y, weights)
    assert_allclose(model.result_.objective, explicit.result_.objective, rtol=2 * model.tol)
    # The objective is 1-strongly convex in the scaled weights.
    radius = np.sqrt(2 * model.tol * explicit.result_.objective[0])
    difference = get_solution(model)[0] * deviations - get_solution(explicit)[0]
    assert np.linalg.norm(difference) <= 2 * radius < 0.01


def compute_deviations(X, weights):
    mean = np.average(X, axis=0, weights=weights)
    return np.sqrt(np.average((X - mean) ** 2, axis=0, weights=weights))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("solver", ["dual", "newton"])
@pytest.mark.parametrize("intercept", INTERCEPTS)
@pytest.mark.parametrize("loss", LOSSES)
def test_standardize_equals_scaled_columns(loss, intercept, solver, layout):
    X, y = make_problem(loss)
    X *= np.logspace(-6, 6, X.shape[1])
    weights = np.random.default_rng(1).integers(0, 4, len(y))
    model = create_estimator(
        loss, standardize=True, solver=solver, tol=1e-8, **INTERCEPTS[intercept]
    ).fit(layout(X), y, weights)
    assert_matches_scaled_columns(model, X, y, weights, compute_deviations(X, weights))


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("intercept", INTERCEPTS)
def test_constant_columns_have_unit_scale(intercept, layout):
    X, y = make_problem("logistic")
    weights = np.random.default_rng(1).random(len(y))
    weights[0] = 0
    deviations = compute_deviations(X, weights)
    # The weighted mean of 0.1 is inexact, and the last column varies only in a row of weight 0.
    X[:, -3:], deviations[-3:] = [0.0, 0.1, 3.0], 1.0
    X[0, -1] = 1e6
    model = create_estimator("logistic", standardize=True, tol=1e-8, **INTERCEPTS[intercept])
    assert_matches_scaled_columns(model.fit(layout(X), y, weights), X, y, weights, deviations)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", LOSSES)
def test_standardize_with_large_means(loss, layout):
    # mean(x^2) - mean(x)^2 would lose every digit of these variances.
    X, y = make_problem(loss)
    X[:, :3] += 1e8
    assert_certified_optimum(create_estimator(loss, standardize=True).fit(layout(X), y), X, y)


@pytest.mark.parametrize("n_classes", [3, 7])
def test_standardize_with_several_classes(n_classes):
    X, scores = make_problem("squared", 140, 30)
    X *= np.logspace(-3, 3, 30)
    y = scores.argsort().argsort() * n_classes // 140
    options = {"C": 0.1, "solver": "dual", "n_threads": 1}
    implicit = create_estimator("squared_hinge", standardize=True, **options).fit(X, y)
    explicit = create_estimator("squared_hinge", **options).fit(X / X.std(axis=0), y)
    assert_allclose(implicit.result_.objective, explicit.result_.objective, rtol=2e-4)


@skip_under_tsan
@pytest.mark.parametrize(("layout", "solver"), [("dense", "newton"), ("sparse", "dual")])
def test_standardize_does_not_copy_data(layout, solver):
    command = [sys.executable, "-c", PEAK_MEMORY_SCRIPT, layout, solver]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    relative_peak_growth, accuracy = map(float, output.split())
    assert relative_peak_growth < 0.45  # A float32 copy of the values would add 0.5.
    assert accuracy > 0.7
