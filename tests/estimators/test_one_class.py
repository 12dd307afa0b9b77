"""LinearOneClassSVM, against LIBSVM's solver in scikit-learn."""

import io
import pickle
from decimal import Decimal, localcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from sklearn.svm import OneClassSVM

from swiftmargin import LinearOneClassSVM, load_model, save_model
from tests.training.exact_objective import EXACT_CONTEXT, to_decimal


def make_rows(n_rows=120, n_columns=8, seed=0):
    rng = np.random.default_rng(seed)
    return rng.exponential(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < 0.7)


def compute_objective(model, X, weights):
    with localcontext(EXACT_CONTEXT):
        w, rho = to_decimal(model.coef_[0]), Decimal(model.offset_[0])
        terms = np.maximum(rho - to_decimal(X) @ w, 0) - Decimal(model.nu) * rho
        return w @ w / 2 + to_decimal(weights) @ terms


@pytest.mark.parametrize("solver", ["dual", "newton"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("nu", [0.073, 0.61])
def test_matches_libsvm(solver, layout, nu):
    X, weights = make_rows(), np.random.default_rng(1).integers(1, 4, 120)
    model = LinearOneClassSVM(nu, solver=solver, tol=1e-9).fit(layout(X), sample_weight=weights)
    expected = OneClassSVM(kernel="linear", nu=nu, tol=1e-9).fit(X, sample_weight=weights)
    assert_allclose(model.coef_, expected.coef_, rtol=1e-3)
    assert_allclose(model.offset_, expected.offset_, rtol=1e-3)
    assert_allclose(model.score_samples(X), expected.score_samples(X), rtol=1e-3, atol=1e-9)
    assert nu - 0.1 < np.average(model.predict(X) == -1, weights=weights) <= nu


@pytest.mark.filterwarnings("ignore", category=UserWarning)
@pytest.mark.parametrize("seed", range(40))
def test_gap_is_upper_bound(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(2, 40), rng.integers(1, 12)
    X = (rng.normal(size=shape) + 10 ** rng.uniform(-1, 4)) * 10 ** rng.uniform(-6, 6)
    weights, nu = rng.exponential(size=len(X)), rng.choice([1e-3, 0.1, 0.5, 0.99, 1.0])
    max_passes = rng.choice([4, 20_000])
    model = LinearOneClassSVM(nu, max_passes=max_passes).fit(X, sample_weight=weights)
    accurate = LinearOneClassSVM(nu, tol=1e-12, max_passes=500).fit(X, sample_weight=weights)
    objective = compute_objective(model, X, weights)
    denominator = max(-float(objective), np.sum((nu * weights[:, None] * X) ** 2) / 2)
    excess = float(objective - compute_objective(accurate, X, weights)) / denominator
    assert -1e-6 < excess <= model.gap_[0]
    assert model.result_.converged or max_passes == 4
    assert_allclose(model.result_.objective, [float(objective)], atol=1e-6 * denominator)


def test_nu_of_one_gives_sum_of_rows():
    X = make_rows()
    model = LinearOneClassSVM(1).fit(X)
    assert_allclose(model.coef_[0], X.sum(axis=0))
    assert_allclose(model.offset_, [(X @ X.sum(axis=0)).max()])


@pytest.mark.parametrize("transform", [scale, lambda X: scale(X) + 0.05, np.zeros_like])
def test_centered_data_warns(transform):
    X = transform(make_rows())
    with pytest.warns(UserWarning, match="weights are zero.*centering"):
        model = LinearOneClassSVM().fit(X)
    assert not model.coef_.any()
    assert model.result_.converged
    assert (model.predict(X) == 1).all()


def test_callback_receives_one_class_objective_and_weights():
    reports = []
    model = LinearOneClassSVM(callback=lambda p: reports.append((p.objective, p.coef.copy())))
    model.fit(make_rows())
    assert_allclose([reports[-1][0]], model.result_.objective)
    assert_allclose(reports[-1][1], model.coef_)


def test_underflowing_values_are_rejected():
    with pytest.raises(ValueError, match="at least 1e-100"):
        LinearOneClassSVM().fit(make_rows() * 1e-170)


def test_pass_limit_warns():
    with pytest.warns(ConvergenceWarning, match="max_passes=3"):
        LinearOneClassSVM(0.1, max_passes=3, tol=1e-9).fit(make_rows())


@pytest.mark.parametrize("nu", [0, -0.1, 1.5, np.nan, "auto"])
def test_invalid_nu_is_rejected(nu):
    with pytest.raises(ValueError, match="nu must be"):
        LinearOneClassSVM(nu).fit(make_rows())


@pytest.mark.parametrize("format", ["swiftmargin", "liblinear"])
def test_model_file_and_pickle(format):
    X, file = make_rows(), io.BytesIO()
    model = LinearOneClassSVM(0.2).fit(X)
    save_model(model, file, format=format)
    assert format == "liblinear" or b'"version": 2' in file.getvalue()
    for loaded in load_model(io.BytesIO(file.getvalue())), pickle.loads(pickle.dumps(model)):
        assert type(loaded) is LinearOneClassSVM
        assert_array_equal(loaded.decision_function(X), model.decision_function(X))
        assert_array_equal(loaded.predict(X), model.predict(X))
