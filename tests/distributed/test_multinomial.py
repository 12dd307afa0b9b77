"""The multinomial loss on a cluster, against a fit on one machine."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from swiftmargin import LinearClassifier, LinearOneClassSVM

from .support import UNEVEN_BLOCKS, make_dense_problem, make_sparse_problem, split_rows

pytestmark = pytest.mark.usefixtures("client")


@pytest.mark.parametrize(
    ("make_problem", "n_classes", "options"),
    [
        (make_dense_problem, 4, {"class_weight": {1: 0.0, 2: 3.0}}),
        (make_dense_problem, 2, {}),
        (make_sparse_problem, 3, {"intercept_scaling": 2.0, "standardize": True, "C": 1e-3}),
    ],
)
def test_matches_local_fit(make_problem, n_classes, options):
    X, _ = make_problem()
    y = np.arange(600) * n_classes // 600  # The rows are sorted, so blocks lack classes.
    model = LinearClassifier("multinomial", **options).fit(split_rows(X, UNEVEN_BLOCKS), y)
    local = clone(model).set_params(tol=1e-8).fit(X, y)
    assert model.result_.converged
    assert -1e-8 <= 1 - local.result_.objective[0] / model.result_.objective[0] <= model.gap_[0]
    assert_allclose(model.predict_proba(X), local.predict_proba(X), atol=0.02)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LinearClassifier("crammer_singer"), "loss='crammer_singer' is not available"),
        (LinearClassifier("multinomial", solver="dual"), "solver='dual' with loss='multinomial'"),
        (LinearClassifier("multinomial", l1_ratio=0.5), "l1_ratio > 0 is not available"),
        (LinearOneClassSVM(), "LinearOneClassSVM"),
    ],
)
def test_unsupported_model_is_rejected_by_name(model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(split_rows(make_dense_problem()[0]), np.arange(600) % 3)
