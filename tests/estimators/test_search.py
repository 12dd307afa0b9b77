"""The search over C agrees with GridSearchCV, which cold-starts every fit on copied rows."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score, fbeta_score, log_loss, make_scorer
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    ShuffleSplit,
    StratifiedGroupKFold,
    StratifiedKFold,
    TimeSeriesSplit,
)
from sklearn.pipeline import make_pipeline

from swiftmargin import LinearClassifier, LinearClassifierCV
from tests.estimators.problems import make_classes, make_sparse_problem

GRID = [1.0, 1e-3, 0.03, 0.01]
BOOTSTRAPS = [
    (np.random.default_rng(s).integers(200, size=200), np.arange(200, 300)) for s in (0, 1)
]


def assert_matches_grid_search(X, y, *, cv=3, scoring=None, fit=None, **options):
    options, fit = {"tol": 1e-12, **options}, fit or {}
    model = LinearClassifierCV(Cs=GRID, cv=cv, scoring=scoring, **options).fit(X, y, **fit)
    reference = GridSearchCV(LinearClassifier(**options), {"C": GRID}, cv=cv, scoring=scoring)
    results = reference.fit(X, y, **fit).cv_results_
    expected = [results[f"split{fold}_test_score"] for fold in range(reference.n_splits_)]
    assert_allclose(model.scores_, expected, atol=1e-5)
    assert np.ptp(model.scores_.mean(axis=0)) > 1e-4
    assert model.best_score_ == pytest.approx(reference.best_score_, abs=1e-5)
    refit = LinearClassifier(C=model.C_, **options).fit(X, y, fit.get("sample_weight"))
    assert_array_equal(model.coef_, refit.coef_)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("binary", {}),
        ("binary", {"solver": "dual", "scoring": "roc_auc"}),
        ("binary", {"loss": "hinge", "tol": 1e-9}),
        ("binary", {"loss": "logistic", "solver": "dual", "scoring": "neg_log_loss"}),
        ("binary", {"probability": True, "scoring": "neg_brier_score"}),
        ("binary", {"scoring": make_scorer(fbeta_score, beta=2)}),
        ("binary", {"cv": TimeSeriesSplit(3), "n_threads": 1}),
        ("binary", {"cv": ShuffleSplit(9, random_state=0), "n_threads": 2}),
        ("binary", {"cv": BOOTSTRAPS}),
        ("binary", {"standardize": True, "probability": True, "scoring": "neg_log_loss"}),
        ("multiclass", {"class_weight": "balanced", "scoring": "balanced_accuracy"}),
        ("multiclass", {"solver": "dual"}),
        ("multilabel", {}),
        ("multilabel", {"scoring": "f1_micro"}),
    ],
)
def test_scores_match_grid_search(kind, options):
    assert_matches_grid_search(*make_classes(kind), **options)


@pytest.mark.parametrize("layout", [sparse.coo_array, pd.DataFrame, np.ndarray.tolist])
def test_callable_scorer_receives_rows_and_labels(layout):
    X, y = make_classes()

    def scorer(estimator, rows, labels):
        rows = rows.toarray() if sparse.issparse(rows) else np.asarray(rows)
        return np.mean(rows @ estimator.coef_[0] * (labels == "yes")) - estimator.C

    assert_matches_grid_search(layout(X), np.array(["no", "yes"])[y], scoring=scorer)


@pytest.mark.parametrize("scoring", [None, "f1"])
def test_weights_match_repeated_rows(scoring):
    X, y = make_classes()
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    rows, groups = np.repeat(np.arange(len(y)), weights), np.arange(len(y)) % 3

    def compute_scores(X, y, groups, weights=None):
        folds = [(groups != group, groups == group) for group in range(3)]
        search = LinearClassifierCV(Cs=GRID, cv=folds, scoring=scoring, tol=1e-12)
        return search.fit(X, y, weights).scores_

    assert_allclose(
        compute_scores(X, y, groups, weights), compute_scores(X[rows], y[rows], groups[rows])
    )


def test_folds_ignore_zero_weight_rows():
    X, y = make_classes()
    kept = np.arange(len(y)) % 7 > np.arange(len(y)) // 100
    search = LinearClassifierCV(Cs=GRID, tol=1e-12)
    assert_allclose(search.fit(X, y, kept).scores_, search.fit(X[kept], y[kept]).scores_)


def test_group_folds():
    X, y = make_classes()
    groups = np.arange(len(y)) % 11
    assert_matches_grid_search(X, y, cv=GroupKFold(3), fit={"groups": groups})
    by_count, by_splitter = (
        LinearClassifierCV(Cs=GRID, cv=cv).fit(X, y, groups=groups).scores_
        for cv in (3, StratifiedGroupKFold(3))
    )
    assert_array_equal(by_count, by_splitter)


@pytest.mark.parametrize("loss", ["squared_hinge", "hinge", "logistic"])
def test_class_absent_from_fold_is_not_predicted(loss):
    X, y = make_classes("multiclass")
    order = np.argsort(y, kind="stable")
    folds = [(order[y[order] > 0], order[y[order] == 0])]
    assert not LinearClassifierCV(loss, Cs=GRID, cv=folds).fit(X, y).scores_.any()


def test_ties_are_broken_by_held_out_loss():
    X, y = make_classes()
    search = LinearClassifierCV("logistic", Cs=GRID, scoring=lambda *_: 1.0).fit(X, y)
    reference = GridSearchCV(LinearClassifier("logistic"), {"C": GRID}, scoring="neg_log_loss")
    assert search.C_ == reference.fit(X, y).best_params_["C"] > min(GRID)


def test_path_needs_fewer_passes_than_cold_starts():
    X, y = make_sparse_problem()
    grid, folds = np.logspace(-1, 1, 8), [(np.arange(2500), np.arange(2500, 3000))]
    passes = []

    def scorer(estimator, *_):
        assert estimator.gap_.max() <= 1e-4
        passes.append(estimator.result_.passes)
        return 0.0

    LinearClassifierCV(Cs=grid, cv=folds, scoring=scorer, solver="dual").fit(X, y)
    cold = [LinearClassifier(C=C, solver="dual").fit(X[:2500], y[:2500]) for C in grid]
    assert sum(passes) < 0.85 * sum(model.result_.passes for model in cold)


def test_unconverged_fold_warns():
    X, y = make_classes()
    search = LinearClassifierCV(
        Cs=[1e-6, 100], scoring=lambda model, *_: -model.C, solver="dual", max_passes=30
    )
    with pytest.warns(ConvergenceWarning, match="On a fold.*max_passes=30"):
        search.fit(X, y)
    assert search.result_.converged


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"Cs": 0}, "Cs must be"),
        ({"Cs": []}, "Cs must be"),
        ({"Cs": 0.5}, "Cs must be"),
        ({"Cs": [1, np.nan]}, r"Cs\[1\] must be"),
        ({"cv": 1}, "cv must be"),
        ({"cv": []}, "no folds"),
        ({"cv": [([0, 1, 2], [300])]}, "invalid index"),
        ({"cv": [([], [1])]}, "Fold 0 has no training row"),
        ({"cv": [([0, 1, 2], [])]}, "Fold 0 has no test row"),
        ({"scoring": ["f1", "accuracy"]}, "scoring must be"),
        ({"scoring": lambda *_: np.nan}, "NaN on fold 0"),
        ({"loss": "cubic"}, "loss must be"),
        ({"callback": 3}, "callback must be"),
    ],
)
def test_invalid_search_parameters(options, message):
    with pytest.raises(ValueError, match=message):
        LinearClassifierCV(**options).fit(*make_classes())


def test_rare_positives_do_not_select_smallest_c():
    X, y = make_classes(n_rows=2000)
    y = y * (np.random.default_rng(0).random(len(y)) < 0.02)
    search = LinearClassifierCV("logistic", Cs=10).fit(X, y)
    assert np.ptp(search.scores_.mean(axis=0)) == 0
    assert search.C_ > 0.01


@pytest.mark.parametrize(
    ("peak", "n_lower", "n_higher"), [(0, 0, 0), (3.7, 0, 2), (9, 0, 4), (-9, 4, 0)]
)
def test_default_grid_is_extended(peak, n_lower, n_higher):
    X, y = make_classes()
    search = LinearClassifierCV(scoring=lambda model, *_: -abs(np.log10(model.C) - peak))
    exponents = -3 + np.arange(-n_lower, 10 + n_higher) * 2 / 3
    assert_allclose(np.log10(search.fit(X, y).Cs_), exponents)
    assert_allclose(search.scores_, np.tile(-np.abs(exponents - peak), (5, 1)))
    assert len(search.set_params(Cs=10).fit(X, y).Cs_) == 10


def test_class_smaller_than_fold_count():
    X, y = make_classes()
    y[:2] = 2
    search = LinearClassifierCV("logistic", Cs=[1.0], scoring="neg_log_loss", tol=1e-12).fit(X, y)
    with pytest.warns(UserWarning, match="least populated"):
        folds = list(StratifiedKFold(5).split(X, y))
    for score, (train, test) in zip(search.scores_[:, 0], folds, strict=True):
        model = LinearClassifier("logistic", tol=1e-12).fit(X[train], y[train])
        expected = log_loss(y[test], model.predict_proba(X[test]), labels=[0, 1, 2])
        assert -score == pytest.approx(expected, abs=1e-5)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning")
def test_folds_with_undefined_score_are_ignored():
    X, _ = make_classes()
    y = X[:, 0] >= np.sort(X[:, 0])[-3]
    search = LinearClassifierCV(Cs=[1.0], scoring="roc_auc").fit(X, y)
    assert np.isnan(search.scores_).sum() == 2
    assert search.best_score_ == pytest.approx(np.nanmean(search.scores_))


@pytest.mark.parametrize("cv", [3, GroupKFold(3)])
def test_groups_are_routed_through_pipeline(cv):
    X, y = make_classes()
    groups, search = np.arange(len(y)) % 11, LinearClassifierCV(Cs=GRID, cv=cv)
    expected = search.fit(X, y, groups=groups).scores_
    with config_context(enable_metadata_routing=True):
        assert_array_equal(make_pipeline(search).fit(X, y, groups=groups)[0].scores_, expected)


def test_scorer_requests_are_routed():
    X, y = make_classes()
    weights, folds = 1.0 + np.arange(len(y)) % 5, [(np.arange(200), np.arange(200, 300))]
    predicted = LinearClassifier(tol=1e-12).fit(X[:200], y[:200]).predict(X[200:])
    with config_context(enable_metadata_routing=True):
        scorer = make_scorer(accuracy_score).set_score_request(sample_weight="test_weight")
        search = LinearClassifierCV(Cs=[1.0], cv=folds, scoring=scorer, tol=1e-12)
        search.fit(X, y, test_weight=weights)
    assert search.best_score_ == accuracy_score(y[200:], predicted, sample_weight=weights[200:])
    with pytest.raises(TypeError, match="enable_metadata_routing"):
        search.fit(X, y, test_weight=weights)
