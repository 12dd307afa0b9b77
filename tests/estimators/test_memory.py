"""Peak resident memory, which includes the core's allocations, measured in a new process."""

import multiprocessing

import numpy as np
import pytest
from scipy import sparse

from swiftmargin import LinearClassifier, LinearClassifierCV
from tests.memory import measure_peak_growth

MEGABYTE = 2**20


def measure_operations():
    """The score matrix, the coefficients and X each take at least 64 MB."""
    rng, growth = np.random.default_rng(0), {}
    X = rng.normal(size=(20_000, 4))
    model = LinearClassifier(max_passes=1, callback=lambda _: True).fit(X[:800], np.arange(800))
    growth["predict many classes"] = measure_peak_growth(lambda: model.predict(X))
    growth["score matrix"] = measure_peak_growth(lambda: model.decision_function(X))

    X = sparse.eye_array(20, 500_000, format="csr")
    model = LinearClassifier().fit(X, np.arange(20))
    growth["predict one row"] = measure_peak_growth(
        lambda: (model.predict(X[:1]), model.decision_function(X[:1]))
    )

    X, y = rng.random((2000, 4000)), np.arange(2000) % 2
    X -= 0.5
    for scoring in (None, "roc_auc"):
        search = LinearClassifierCV(Cs=[1e-6, 1e-5], scoring=scoring, probability=True, n_threads=2)
        search.fit(X[:50, :5], y[:50])  # Triggers the lazy imports.
        growth[f"search {scoring}"] = measure_peak_growth(lambda s=search: s.fit(X, y))
    return growth


@pytest.fixture(scope="module")
def peak_growth():
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measure_operations)


@pytest.mark.parametrize(
    "operation", ["predict many classes", "predict one row", "search None", "search roc_auc"]
)
def test_no_large_allocation(peak_growth, operation):
    assert peak_growth[operation] < 6 * MEGABYTE


def test_measurement_detects_core_allocation(peak_growth):
    assert peak_growth["score matrix"] > 100 * MEGABYTE
