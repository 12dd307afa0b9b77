"""The multithreaded and blocked code paths reach the optimum and are bitwise reproducible."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import StandardScaler

from swiftmargin import LinearClassifier
from swiftmargin._core import base

from .reference import assert_valid_gap, compute_objective


def make_long_sparse_rows(n_rows=1500, row_size=400, n_columns=3000):
    """Return rows that are long and uncorrelated enough for the feature-parallel dual solver."""
    rng = np.random.default_rng(0)
    X = sparse.random_array(
        (n_rows, n_columns),
        density=row_size / n_columns,
        format="csr",
        random_state=rng,
        data_sampler=lambda size: rng.normal(size=size) / np.sqrt(row_size),
    )
    X.sort_indices()
    return X, np.sign(X @ rng.normal(size=n_columns) + 0.5 * rng.normal(size=n_rows))


@pytest.mark.parametrize("C", [1, 1000])
@pytest.mark.parametrize(("n_threads", "row_size"), [(2, 400), (4, 400), (16, 1600)])
def test_feature_parallel_dual_matches_serial_execution(thread_policy, n_threads, row_size, C):
    X, y = make_long_sparse_rows(600_000 // row_size, row_size, 8 * row_size)
    options = {"C": C, "solver": "dual", "n_threads": n_threads}

    thread_policy("forced")
    threaded = LinearClassifier(**options).fit(X, y)
    assert base.get_peak_thread_count(base.ParallelRegion.concurrent) == n_threads
    thread_policy("serial")
    serial = LinearClassifier(**options).fit(X, y)
    assert base.get_peak_thread_count(base.ParallelRegion.concurrent) <= 1

    assert_array_equal(threaded.coef_, serial.coef_)
    reference = LinearClassifier(C=C, solver="dual", n_threads=1, tol=1e-9).fit(X, y)
    assert_valid_gap(threaded, X, y, optimum=compute_objective(reference, X, y))


@pytest.mark.parametrize(
    ("n_threads", "dtype", "index_dtype"),
    [(2, np.float64, np.int32), (3, np.float32, np.int64), (16, np.float64, np.int64)],
)
def test_unsorted_rows_use_feature_parallel_dual(thread_policy, n_threads, dtype, index_dtype):
    X, y = make_long_sparse_rows(400, 1600, 12_800)
    # Permuting the columns unsorts the rows. The last row is empty, and the first has one entry.
    columns = np.random.default_rng(1).permutation(X.shape[1])[X.indices]
    X = sparse.csr_array((X.data.astype(dtype), columns, X.indptr), X.shape)
    X.indptr[1], X.indptr[-1] = 1, X.indptr[-2]
    X.indices, X.indptr = X.indices.astype(index_dtype), X.indptr.astype(index_dtype)
    X.indices[: X.indptr[2]] = np.arange(X.indptr[2])[::-1]
    X.prune()
    original_indices = X.indices.copy()
    options = {"solver": "dual", "n_threads": n_threads}

    thread_policy("forced")
    threaded = LinearClassifier(**options).fit(X, y)
    assert base.get_peak_thread_count(base.ParallelRegion.concurrent) == n_threads
    thread_policy("serial")
    serial = LinearClassifier(**options).fit(X, y)

    assert_array_equal(threaded.coef_, serial.coef_)
    assert_array_equal(X.indices, original_indices)
    # A wrong partition could still converge, by falling back to serial epochs.
    reference = LinearClassifier(solver="dual", n_threads=1).fit(X, y)
    assert threaded.result_.passes <= reference.result_.passes + 2
    reference.set_params(tol=1e-9).fit(X, y)
    assert_valid_gap(threaded, X, y, optimum=compute_objective(reference, X, y))


@pytest.mark.parametrize(
    "options", [{}, {"loss": "logistic", "intercept_scaling": 0.2}, {"loss": "hinge"}]
)
@pytest.mark.parametrize("is_dense", [False, True])
@pytest.mark.parametrize(("n_threads", "worker_count"), [(2, 2), (3, 3), (16, 4)])
def test_row_parallel_dual_matches_serial_execution(
    thread_policy, n_threads, worker_count, is_dense, options
):
    X, y = make_long_sparse_rows(2001, 300, 600) if is_dense else make_long_sparse_rows(6001, 30)
    X = X.toarray() if is_dense else X
    options = {"solver": "dual", **options}

    thread_policy("forced")
    threaded = LinearClassifier(n_threads=n_threads, **options).fit(X, y)
    assert base.get_peak_thread_count(base.ParallelRegion.concurrent) == worker_count
    thread_policy("serial")
    serial = LinearClassifier(n_threads=n_threads, **options).fit(X, y)

    assert_array_equal(threaded.coef_, serial.coef_)
    # Lost updates could still converge, by falling back to serial epochs.
    reference = LinearClassifier(n_threads=1, **options).fit(X, y)
    assert threaded.result_.passes <= 1.25 * reference.result_.passes + 2
    reference.set_params(tol=1e-7).fit(X, y)
    assert_valid_gap(threaded, X, y, optimum=compute_objective(reference, X, y))


def test_row_parallel_dual_with_standardization(thread_policy):
    X, y = make_long_sparse_rows(6001, 30)
    thread_policy("forced")
    model = LinearClassifier(C=1e-3, solver="dual", standardize=True, n_threads=2).fit(X, y)
    assert base.get_peak_thread_count(base.ParallelRegion.concurrent) == 2
    scaled = StandardScaler(with_mean=False).fit_transform(X)
    reference = LinearClassifier(C=1e-3, n_threads=1, tol=1e-9).fit(scaled, y)
    assert_allclose(model.result_.objective, reference.result_.objective, rtol=model.gap_[0])


def test_correlated_rows_are_not_split(thread_policy):
    X, y = make_long_sparse_rows(2001, 300, 600)
    thread_policy("forced")
    LinearClassifier(solver="dual", n_threads=2).fit(X.toarray() + 0.1, y)
    assert base.get_peak_thread_count(base.ParallelRegion.concurrent) == 1


@pytest.mark.parametrize(
    ("solver", "loss", "n_classes"),
    [
        ("newton", "squared_hinge", 2),
        ("newton", "squared_hinge", 16),
        ("dual", "squared_hinge", 48),
        ("auto", "logistic", 12),
    ],
)
def test_16_threads_match_serial_execution(thread_policy, solver, loss, n_classes):
    rng = np.random.default_rng(0)
    X = rng.normal(size=({2: 40_000, 12: 5000}.get(n_classes, 500), 100)) / 10
    y = (X[:, :n_classes] + rng.normal(size=(len(X), n_classes)) / 10).argmax(axis=1)

    thread_policy("forced")
    threaded = LinearClassifier(loss=loss, solver=solver, n_threads=16).fit(X, y)
    assert max(map(base.get_peak_thread_count, base.ParallelRegion)) == 16
    thread_policy("serial")
    serial = LinearClassifier(loss=loss, solver=solver, n_threads=16).fit(X, y)

    assert_array_equal(threaded.coef_, serial.coef_)
    single = LinearClassifier(loss=loss, solver=solver, n_threads=1).fit(X, y)
    assert_allclose(threaded.result_.objective, single.result_.objective, rtol=1e-4)


@pytest.mark.parametrize("solver", ["dual", "newton"])
@pytest.mark.parametrize("n_classes", [2, 7])
def test_concurrent_fits_are_reproducible(solver, n_classes):
    X, _ = make_long_sparse_rows()
    y = np.arange(X.shape[0]) % n_classes

    def fit_coef(_):
        return LinearClassifier(solver=solver, n_threads=2).fit(X, y).coef_

    with ThreadPoolExecutor(4) as pool:
        for coef in pool.map(fit_coef, range(8)):
            assert_array_equal(coef, fit_coef(None))


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_kernel_features_beyond_cholesky_limit_need_few_passes(fit_intercept):
    points = np.random.default_rng(0).normal(size=(2100, 5))
    X, y = rbf_kernel(points), np.sign(np.sin(2 * points[:, 0]) + points[:, 1] * points[:, 2])

    model = LinearClassifier(fit_intercept=fit_intercept).fit(X, y)

    # By strong convexity, half the squared gradient bounds the distance to the optimum.
    slopes = -2 * y * np.maximum(1 - y * model.decision_function(X), 0)
    gradient = model.coef_[0] + X.T @ (slopes - fit_intercept * slopes.mean())
    assert_allclose(model.result_.objective[0], compute_objective(model, X, y))
    assert gradient @ gradient / 2 <= 1e-3 * model.result_.objective[0]
    assert model.result_.passes < 150


def test_block_shuffling_converges_on_rows_sorted_by_class(tmp_path):
    # A sparse file of 1.1 GB: zeros, except for a few informative columns.
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float64, (1400, 100_000))
    y = np.repeat([-1.0, 1.0], 700)
    informative = (np.random.default_rng(0).normal(size=(1400, 20)) + 0.3 * y[:, None]) / 10
    X[:, :20] = informative

    model = LinearClassifier(solver="dual").fit(X, y)

    model.coef_ = model.coef_[:, :20]
    assert_valid_gap(model, informative, y)
    assert model.result_.passes < 15
