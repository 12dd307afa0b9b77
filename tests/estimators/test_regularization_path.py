"""Regularization paths, their plot, and the searches' grids with an L1 term."""

import io
import pickle

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import lasso_path
from sklearn.model_selection import GridSearchCV, GroupKFold

import swiftmargin
from swiftmargin import (
    LinearClassifier,
    LinearClassifierCV,
    LinearRegressor,
    LinearRegressorCV,
    fit_regularization_path,
)
from swiftmargin._core import base
from tests.training.reference import LOSSES, create_estimator, make_problem


def test_path_matches_lasso_path():
    X, y = make_problem("squared", n_rows=40, n_columns=60)
    estimator = LinearRegressor(l1_ratio=1, fit_intercept=False, tol=1e-10)
    path = fit_regularization_path(estimator, X, y, Cs=12)
    alphas, coefs, _ = lasso_path(X, y, alphas=12, tol=1e-13, max_iter=10**6)
    np.testing.assert_allclose(1 / (2 * len(y) * path.Cs), alphas)
    np.testing.assert_allclose(path.coefs[:, 0], coefs.T, atol=1e-5)
    assert (path.gaps <= 1e-10).all()
    assert not hasattr(estimator, "coef_")


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"standardize": True}])
@pytest.mark.parametrize("loss", LOSSES)
def test_path_starts_at_largest_C_with_zero_weights(loss, options):
    X, y = make_problem(loss)
    weights = np.random.default_rng(0).uniform(0, 2, len(y))
    estimator = create_estimator(loss, l1_ratio=0.7, **options)
    path = fit_regularization_path(estimator, X, y, Cs=1, sample_weight=weights)
    assert not path.coefs.any()
    # At a kink of the loss, the duals that give the start are one choice among many.
    factor = 1.01 if base.LOSSES[loss].is_smooth else 10
    assert estimator.set_params(C=factor * path.Cs[0]).fit(X, y, weights).coef_.any()


def test_path_stores_only_the_support():
    X = sparse.random_array((50, 100_000), density=0.001, rng=0)
    y = np.random.default_rng(0).normal(size=50)
    path = fit_regularization_path(LinearRegressor(l1_ratio=1), X, y, Cs=10)
    assert len(pickle.dumps(path)) < 20_000
    assert path.sparse_coefs[-1].nnz > 20
    np.testing.assert_array_equal(path.sparse_coefs[-1].toarray(), path.coefs[-1])


@pytest.mark.parametrize("options", [{}, {"standardize": True}, {"intercept_scaling": 3.0}])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("loss", ["squared", "logistic", "hinge"])
def test_path_matches_independent_fits(loss, layout, options):
    # The working set changes along the path, and the squared loss reuses its Gram matrix.
    X, y = make_problem(loss, n_rows=80, n_columns=400)
    X, weights = layout(X + 20 * (np.arange(400) % 2)), np.arange(len(y)) % 3
    estimator = create_estimator(loss, l1_ratio=0.9, tol=1e-10, **options)
    path = fit_regularization_path(estimator, X, y, Cs=20, sample_weight=weights)
    for index in (7, 19):
        expected = clone(estimator).set_params(C=path.Cs[index]).fit(X, y, weights)
        assert expected.coef_.any()
        np.testing.assert_allclose(path.coefs[index], np.atleast_2d(expected.coef_), atol=1e-3)


def test_path_keeps_order_of_Cs():
    X, scores = make_problem("squared")
    y, Cs = np.digitize(scores, [-1, 1]), [1.0, 0.1, 10.0]
    estimator = LinearClassifier("logistic", l1_ratio=1, class_weight="balanced", tol=1e-10)
    path = fit_regularization_path(estimator, X, y, Cs=Cs)
    for index, C in enumerate(Cs):
        expected = clone(estimator).set_params(C=C).fit(X, y)
        np.testing.assert_allclose(path.coefs[index], expected.coef_, atol=1e-4)
        np.testing.assert_allclose(path.intercepts[index], expected.intercept_, atol=1e-4)


@pytest.mark.parametrize(("l1_ratio", "has_constant_targets"), [(0, False), (1, True)])
def test_grid_without_critical_C(l1_ratio, has_constant_targets):
    X, y = make_problem("squared")
    y = np.ones_like(y) if has_constant_targets else y
    path = fit_regularization_path(LinearRegressor(l1_ratio=l1_ratio), X, y, Cs=3)
    np.testing.assert_allclose(path.Cs, [1e-3, 1, 1e3])


def test_path_warns_once():
    estimator = LinearClassifier("logistic", l1_ratio=1, max_passes=1)
    with pytest.warns(ConvergenceWarning, match="On the path") as records:
        fit_regularization_path(estimator, *make_problem("logistic"), Cs=5)
    assert len(records) == 1


def test_path_rejects_other_estimators():
    with pytest.raises(TypeError, match="got LinearRegressorCV"):
        fit_regularization_path(LinearRegressorCV(), *make_problem("squared"))


def test_plot_labels_first_columns_to_enter():
    ax = pytest.importorskip("matplotlib.figure").Figure().subplots()
    X = np.random.default_rng(0).normal(size=(200, 15))
    y = X @ np.geomspace(0.1, 100, 15)
    path = fit_regularization_path(LinearRegressor(l1_ratio=1), X, y, Cs=np.logspace(-5, 2, 30))
    swiftmargin.plot.regularization_path(path, feature_names=list("abcdefghijklmno"), ax=ax)
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    assert (labels[:2], len(labels), len(ax.lines)) == (["o", "n"], 10, 15)
    np.testing.assert_array_equal(ax.lines[5].get_ydata(), path.coefs[:, 0, 14])
    with pytest.raises(ValueError, match="feature_names has 1 names for 15 columns"):
        swiftmargin.plot.regularization_path(path, feature_names=["a"], ax=ax)


def test_search_selects_informative_columns():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 100))
    y = X[:, :3].sum(axis=1) + rng.normal(size=300) > 0
    search = LinearClassifierCV("logistic", l1_ratio=1).fit(X, y)
    assert search.Cs_[0] == pytest.approx(1 / abs(X.T @ (y - y.mean())).max())
    assert search.coef_[0, :3].all()
    assert np.count_nonzero(search.coef_) < 40


def test_default_grid_is_not_extended_below_zero_weights():
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(40, 30)), rng.normal(size=40)
    search = LinearRegressorCV(l1_ratio=1, scoring=lambda model, X, y: -model.C).fit(X, y)
    assert (len(search.Cs_), search.C_) == (10, search.Cs_[0])
    assert not search.coef_.any()


@pytest.mark.parametrize("scoring", [None, "r2"])
@pytest.mark.parametrize("l1_ratio", [0.0, 0.9])
def test_regressor_search_matches_grid_search(l1_ratio, scoring):
    X, y = make_problem("squared", n_columns=30)
    Cs, groups = [0.01, 0.3, 100.0], np.arange(len(y)) % 7
    options = {"l1_ratio": l1_ratio, "tol": 1e-12}
    search = LinearRegressorCV(Cs=Cs, cv=3, scoring=scoring, **options).fit(X, y, groups=groups)
    expected = GridSearchCV(
        LinearRegressor(**options),
        {"C": Cs},
        cv=GroupKFold(3),
        scoring=scoring or "neg_mean_squared_error",
    ).fit(X, y, groups=groups)
    np.testing.assert_allclose(
        search.scores_.mean(axis=0), expected.cv_results_["mean_test_score"], rtol=1e-4
    )
    assert expected.best_params_ == {"C": search.C_}
    np.testing.assert_allclose(search.predict(X), expected.predict(X), atol=1e-6)


def test_regressor_search_is_saved_and_pickled():
    X, y = make_problem("squared")
    search, file = (
        LinearRegressorCV(l1_ratio=1, Cs=4).fit(X, np.column_stack([y, -y])),
        io.BytesIO(),
    )
    swiftmargin.save_model(search, file)
    file.seek(0)
    for copy in (swiftmargin.load_model(file), pickle.loads(pickle.dumps(search))):
        assert (type(copy), copy.get_params()) == (LinearRegressorCV, search.get_params())
        np.testing.assert_array_equal(copy.scores_, search.scores_)
        np.testing.assert_array_equal(copy.predict(X), search.predict(X))


def test_pruned_path_has_dense_coefs():
    X, y = make_problem("squared")
    estimator = LinearRegressor(l1_ratio=1, tol=1e-10)
    expected = fit_regularization_path(estimator, X, y, Cs=4).coefs
    expected[abs(expected) < 0.1] = 0
    path = fit_regularization_path(estimator.set_params(prune_threshold=0.1), X, y, Cs=4)
    assert expected.any()
    np.testing.assert_allclose(path.coefs, expected, atol=1e-4)


def test_dask_error_names_path_function():
    dask_array = pytest.importorskip("dask.array")
    X, y = make_problem("squared")
    with pytest.raises(TypeError, match="fit_regularization_path cannot take a Dask collection"):
        fit_regularization_path(LinearRegressor(l1_ratio=1), dask_array.from_array(X), y)
