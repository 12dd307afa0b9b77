"""The data generators, the paper's synthetic experiment, and plot.loss."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import optimize, sparse, stats
from scipy.spatial import distance

import swiftmargin as sm
from bench.figures import run_methods


@pytest.mark.parametrize(("n_features", "margin"), [(2, 0.01), (20, 0.3), (3000, 0.9), (5, 1.0)])
def test_make_separable_margin(n_features, margin):
    X, y = sm.datasets.make_separable(60, n_features, margin=margin)
    assert_allclose(np.linalg.norm(X, axis=1), 1)
    # The true margin is the distance from the origin to the hull of the signed rows.
    signed = (X * y[:, None]).T
    mixture = optimize.nnls(np.vstack([signed, np.ones(60)]), np.r_[np.zeros(n_features), 1])[0]
    assert np.linalg.norm(signed @ mixture) / mixture.sum() >= margin - 1e-9
    assert set(y) == {-1, 1}


def test_make_separable_matches_rejection_sampling():
    X, y = sm.datasets.make_separable(20_000, 5, margin=0.3)
    normal = y @ X / np.linalg.norm(y @ X)
    sphere = np.random.default_rng(1).normal(size=(4000, 5))
    projections = np.abs(sphere[:, 0]) / np.linalg.norm(sphere, axis=1)
    assert stats.ks_2samp(y * (X @ normal), projections[projections >= 0.3]).pvalue > 0.01


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_rbf_features_default_bandwidth(layout):
    X, centers = np.split(np.random.default_rng(0).normal(size=(50, 4)), [10])
    bandwidth = np.median(distance.pdist(centers))
    expected = np.exp(-((distance.cdist(X, centers) / bandwidth) ** 2) / 2)
    assert_allclose(sm.datasets.rbf_features(layout(X), layout(centers)), expected)


@pytest.mark.parametrize(
    ("margin", "expected"),
    [(0.01, [8.5e-2, 4.1e-2, 1.4e-3, 9.9e-5]), (0.005, [1.1e-1, 1.2e-1, 8.4e-3, 1.8e-3])],
)
def test_losses_match_independent_implementation(margin, expected):
    results = run_methods(
        sm.FiniteSum(*sm.datasets.make_separable(margin=margin)), 1 / margin, 20, 0
    )
    names = ["SGD(T)", "Acc-SGD(T)", "SGD(LS)", "Acc-SGD(LS)"]
    ratios = np.array([2 * results[name].history.loss[20] for name in names]) / expected
    # Across seeds the tuned methods vary by 20%, and the line searches by a factor of two.
    assert_allclose(ratios[:2], 1, atol=0.2)
    assert_allclose(np.log2(ratios[2:]), 0, atol=1)


def test_automatic_step_needs_fewer_passes():
    problem = sm.FiniteSum(*sm.datasets.make_separable(margin=0.005))
    stop = {"tol": 0, "callback": lambda snapshot: 2 * snapshot.loss <= 1e-4}
    automatic = sm.accelerated_sgd(problem, **stop)
    assert automatic.stop_reason == "callback"
    stop["max_passes"] = 5 * automatic.passes
    assert sm.sgd(problem, step=1 / problem.L_max, **stop).stop_reason == "max_passes"
    tuned = sm.accelerated_sgd(problem, step=0.005 / (8000 * problem.L), rho=200, **stop)
    assert tuned.stop_reason == "max_passes"


def test_plot_loss_lines_and_labels():
    problem = sm.FiniteSum(*sm.datasets.make_separable(100, 5))
    runs = [sm.sgd(problem, step=0.1, max_passes=4, random_state=seed) for seed in range(3)]
    bound = sm.bounds.theorem_6(rho=1, L=1, distance=10)
    figure = Figure()
    ax = sm.plot.loss({r"_$\oops$": runs, "one": runs[0]}, bound=bound, ax=figure.subplots())
    figure.savefig(io.BytesIO())
    median, single, limit = (line.get_ydata() for line in ax.lines)
    assert_array_equal(median, np.median([run.history.loss for run in runs], axis=0))
    assert_array_equal(single, runs[0].history.loss)
    assert_array_equal(limit, bound([0, 100, 200, 300, 400]))
    assert ax.get_legend().get_texts()[0].get_text() == r"_$\oops$"
    timed = sm.plot.loss(runs[0], against="seconds", ax=Figure().subplots())
    assert_array_equal(timed.lines[0].get_xdata(), runs[0].history.seconds)
