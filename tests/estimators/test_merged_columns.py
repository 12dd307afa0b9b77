"""Folds that share a copy of X with merged columns give the results of fits on X itself."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.model_selection import GridSearchCV

from swiftmargin import LinearClassifier, LinearClassifierCV
from swiftmargin._model_selection.merging import merge_columns

GRID = [0.1, 1.0]
OPTIONS = {"loss": "logistic", "tol": 1e-10}


@pytest.fixture(scope="module")
def problem():
    """Three classes, 170,000 columns of mostly one row, and 20 dense ones with some repeated."""
    rng = np.random.default_rng(0)
    dense = rng.normal(size=(120, 20))
    rare = sparse.random_array((120, 170_000), density=2e-4, rng=rng)
    X = sparse.hstack([rare, sparse.csr_array(dense[:, [*range(20), 0, 0, 5]])], format="csr")
    return X, (dense[:, :3] + rng.normal(size=(120, 3))).argmax(axis=1)


@pytest.mark.parametrize(
    ("options", "is_merged"),
    [
        ({}, True),
        ({"l1_ratio": 0.5}, False),
        ({"standardize": True}, False),
        ({"prune_threshold": 0.01}, False),
    ],
)
def test_merging_needs_uniform_l2_penalty_without_pruning(problem, options, is_merged):
    model = LinearClassifier(**OPTIONS, **options)
    merged = merge_columns(model._build_training_set(*problem, None), model._build_options())
    assert (merged.data.n_columns < 500) == is_merged


def test_only_identical_columns_are_merged():
    shared = np.array([[1, 1, 1, 2, 0, 1], [2, 2, 1, 1, 1, 2], [0, 0, 0, 0, 2, 0]])
    X = sparse.hstack([sparse.csr_array(shared), sparse.csr_array((3, 200_000))], format="csr")
    model = LinearClassifier()
    merged = merge_columns(model._build_training_set(X, [0, 1, 2], None), model._build_options())

    assert merged.merged.sources[:6].tolist() == [0, 0, 1, 2, 3, 0]
    assert_allclose(merged.data.squared_norms, (shared**2).sum(axis=1))


def score_by_coefficients(estimator, X, y):
    return (X @ estimator.coef_.T)[np.arange(len(y)), y].mean() + abs(estimator.coef_).sum()


@pytest.mark.parametrize("scoring", [None, "neg_log_loss", score_by_coefficients])
def test_scores_match_grid_search(problem, scoring):
    search = LinearClassifierCV(Cs=GRID, cv=2, scoring=scoring, **OPTIONS).fit(*problem)
    reference = GridSearchCV(LinearClassifier(**OPTIONS), {"C": GRID}, cv=2, scoring=scoring)
    results = reference.fit(*problem).cv_results_
    expected = [results["split0_test_score"], results["split1_test_score"]]
    assert_allclose(search.scores_, expected, rtol=1e-4)


def test_callback_reads_original_columns(problem):
    X, y = problem
    coefs = {}

    def record_coefficients(progress):
        if progress.is_exact and progress.gap <= OPTIONS["tol"]:
            coefs.setdefault(progress.problems, progress.coef)

    folds = [(np.arange(80), np.arange(80, 120))]
    LinearClassifierCV(Cs=[1.0], cv=folds, callback=record_coefficients, **OPTIONS).fit(X, y)
    expected = LinearClassifier(**OPTIONS).fit(X[:80], y[:80]).coef_
    assert_allclose(np.vstack([coefs[key] for key in sorted(coefs)]), expected, atol=1e-4)


def test_calibration_matches_unmerged_fit(problem):
    X, y = problem
    used = X[:, np.unique(X.indices)]  # Too narrow to be merged.
    model, expected = (
        LinearClassifier(probability=True, **OPTIONS).fit(rows, y) for rows in (X, used)
    )
    assert_allclose(model.predict_proba(X), expected.predict_proba(used), atol=1e-4)
