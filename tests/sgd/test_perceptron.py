"""AcceleratedPerceptron."""

import pickle
import subprocess
import sys
import time
import warnings
from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import recall_score
from sklearn.preprocessing import scale
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from swiftmargin import AcceleratedPerceptron
from swiftmargin._core import base
from swiftmargin._core import perceptron as core_perceptron
from swiftmargin._model.linear_model import LinearModel
from swiftmargin._sgd.perceptron_stream import StreamState
from swiftmargin.datasets import make_separable
from tests.sgd.reference import LAYOUTS, make_small_data

ignore_separation_warning = pytest.mark.filterwarnings("ignore:The data were not separated")
ROW_ORDER_REASON = (
    "The check also shuffles the rows, and a perceptron stops at the first of many separators. "
    "test_integer_weights_equal_repeated_rows keeps the order."
)


@ignore_separation_warning
@parametrize_with_checks(
    [AcceleratedPerceptron()],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": ROW_ORDER_REASON
        for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def append_timestamp(X):
    times = 1.7e9 + 1e7 * np.random.default_rng(0).random((len(X), 1))
    return sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 5000)), times], "csr")


@pytest.mark.parametrize(
    "transform",
    [
        lambda X: X,
        lambda X: X * np.logspace(0, 5, 20),
        lambda X: X + 1e5,
        lambda X: X * 1e-40,
        lambda X: X * 1e18,
        append_timestamp,
    ],
)
def test_separates_at_any_column_scale(transform):
    X, y = make_separable(3000, 20, margin=0.001)
    model = AcceleratedPerceptron().fit(transform(X), y)
    assert model.separated_
    assert (y * (transform(X) @ model.coef_[0] + model.intercept_) > 0).all()
    assert model.result_.passes[0] < 50


def test_separates_varying_row_norms_without_intercept():
    X, y = make_separable(1000, 20, margin=0.01)
    X *= np.logspace(-4, 4, 1000)[:, None]
    model = AcceleratedPerceptron(fit_intercept=False).fit(X, y)
    assert model.score(X, y) == 1
    assert model.intercept_ == 0


def test_separates_correlated_columns():
    X, y = make_separable(500, 10, margin=0.01)
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(10, 10)))[0]
    X = X * np.logspace(0, 2, 10) @ rotation
    assert AcceleratedPerceptron().fit(X, y).score(X, y) == 1


def make_flipped_labels():
    X, y = make_separable(2000, 20, margin=0.01)
    return X, np.where(np.random.default_rng(0).random(2000) < 0.15, -y, y)


def make_noisy_binary_data():
    rng = np.random.default_rng(0)
    X = (rng.random((2000, 50)) < 0.1).astype(int)
    return X, X @ rng.normal(size=50) + rng.normal(size=2000) > 1


NOISY_DATASETS = [
    make_flipped_labels,
    make_noisy_binary_data,
    lambda: datasets.load_iris(return_X_y=True),
]


@pytest.mark.parametrize("load", NOISY_DATASETS)
def test_noisy_data_warns_and_matches_linear_svc(load):
    X, y = load()
    with pytest.warns(ConvergenceWarning, match="not separated.*stalled"):
        model = AcceleratedPerceptron().fit(X, y)
    assert not model.separated_
    assert model.score(X, y) >= LinearSVC().fit(scale(X), y).score(scale(X), y) - 0.01


@pytest.mark.parametrize("limit", [{"max_passes": 0.3}, {"max_passes": 20}, {"max_seconds": 0}])
def test_limit_is_reported_with_exact_error_rate(limit):
    X, y = make_flipped_labels()
    with pytest.warns(ConvergenceWarning, match=next(iter(limit))):
        model = AcceleratedPerceptron(**limit).fit(X, y)
    assert model.result_.passes[0] <= limit.get("max_passes", 1)
    assert_allclose(model.result_.error_rate, 1 - model.score(X, y))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_storage_formats_give_same_model(layout):
    X, _ = make_small_data(200)
    X[:, 0] *= 1024
    y = X[:, 1] + X[:, 2] > 0.1
    expected = AcceleratedPerceptron().fit(X, y).decision_function(X)
    assert_allclose(
        AcceleratedPerceptron().fit(LAYOUTS[layout](X), y).decision_function(X), expected
    )


@ignore_separation_warning
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_integer_weights_equal_repeated_rows(method):
    X, y = make_flipped_labels()
    weights = np.random.default_rng(0).integers(4, size=len(y))
    arguments = {"classes": [-1, 1]} if method == "partial_fit" else {}
    weighted = getattr(AcceleratedPerceptron(), method)(X, y, sample_weight=weights, **arguments)
    repeated = getattr(AcceleratedPerceptron(), method)(
        X.repeat(weights, 0), y.repeat(weights), **arguments
    )
    assert_array_equal(weighted.coef_, repeated.coef_)


@ignore_separation_warning
@pytest.mark.parametrize("value", [0.0, 0.1])
def test_constant_features_predict_majority_class(value):
    X, y = np.full((100, 3), value), np.arange(100) < 70
    model = AcceleratedPerceptron().fit(X, y)
    assert model.predict(X).all()
    assert_allclose(model.coef_, 0, atol=0.05)


@pytest.mark.parametrize("labels", [["b", "c", "a"], [True, False], [1234567, 1, 2]])
def test_single_row_classes(labels):
    X = np.eye(len(labels))
    assert AcceleratedPerceptron().fit(X, labels).predict(X).tolist() == labels


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_multiclass_is_independent_of_thread_count(method, thread_policy):
    X, y = datasets.load_wine(return_X_y=True)
    arguments = {"classes": [0, 1, 2]} if method == "partial_fit" else {}
    serial = getattr(AcceleratedPerceptron(n_threads=1), method)(X, y, **arguments)
    thread_policy("forced")
    parallel = getattr(AcceleratedPerceptron(n_threads=3), method)(X, y, **arguments)
    assert base.get_peak_thread_count(base.ParallelRegion.scheduler) == 3
    assert_array_equal(serial.coef_, parallel.coef_)
    assert serial.score(X, y) > 0.9


def test_verbose_shows_progress_of_parallel_classes(capsys):
    AcceleratedPerceptron(n_threads=2, verbose=True).fit(*datasets.load_wine(return_X_y=True))
    assert "error rate" in capsys.readouterr().err


@ignore_separation_warning
def test_expired_max_seconds_trains_every_class():
    X, y = datasets.load_digits(return_X_y=True)
    model = AcceleratedPerceptron(max_seconds=0).fit(X, y)
    assert recall_score(y, model.predict(X), average=None).min() > 0.7


@ignore_separation_warning
def test_max_seconds_is_divided_among_problems(monkeypatch):
    # The first of 1,000 problems is allotted 0.1 s, and its first progress report takes as long.
    def delay_first_problem(progress, problem):
        if problem == 0 and progress.passes < 1:
            time.sleep(0.1)

    monkeypatch.setattr(
        "swiftmargin._sgd.perceptron.open_progress_bar",
        lambda *_, **__: nullcontext(delay_first_problem),
    )
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 2)), rng.integers(2, size=(40, 1000))
    result = AcceleratedPerceptron(max_seconds=100, n_threads=1).fit(X, y).result_
    assert (result.stop_reason[0], result.stop_reason[-1]) == ("max_seconds", "stalled")


def test_keyboard_interrupt_cancels_remaining_classes(monkeypatch, interrupt_core_call):
    create_model, models = LinearModel.zeros, []

    def record_model(*arguments):
        models.append(create_model(*arguments))
        return models[0]

    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(20_000, 50)), rng.integers(2000, size=20_000)
    estimator = AcceleratedPerceptron(n_threads=2)
    monkeypatch.setattr(LinearModel, "zeros", record_model)
    interrupt_core_call(core_perceptron, "fit")
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(X, y)
    monkeypatch.undo()
    assert not models[0].coef[-1].any()
    assert estimator.fit(X[:5], y[:5]).separated_


def test_failed_refit_preserves_model():
    model = AcceleratedPerceptron().fit(np.eye(3), ["a", "b", "c"])
    model.partial_fit(np.eye(3), ["a", "b", "c"])
    before = pickle.dumps(model)
    with warnings.catch_warnings(action="error"), pytest.raises(ConvergenceWarning):
        model.fit(*make_flipped_labels())
    assert pickle.dumps(model) == before


def test_overflow_in_last_class_preserves_stream():
    model = AcceleratedPerceptron().fit(np.eye(3), [0, 1, 2])
    model.coef_[2] = 1e300
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="non-finite score"):
        model.partial_fit(1e18 * np.eye(3), [0, 1, 2])
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("key", ["cells", "moments", "gains", "drift"])
def test_truncated_stream_state_is_rejected(key):
    X, y = np.diag([1.0, 1.0, 1.0, 100.0]), [0, 1, 2, 3]
    model = AcceleratedPerceptron().partial_fit(X, y, classes=y)
    content = model._stream.serialize()
    truncated = {"row_count": 3, "rows": np.arange(1), "values": content[key]["values"][:1]}
    model._stream = StreamState.deserialize(content | {key: truncated})
    with pytest.raises(ValueError, match=r"does not match coef_ of shape \(4, 4\)"):
        model.partial_fit(X, y)


def test_class_of_zero_weight_is_never_predicted():
    X, y = datasets.load_wine(return_X_y=True)
    model = AcceleratedPerceptron().fit(X, y, sample_weight=y != 1)
    assert model.classes_.tolist() == [0, 1, 2]
    assert_array_equal(model.predict(X[y != 1]), y[y != 1])
    assert 1 not in model.predict(np.vstack([X, -X, 0 * X]))


@pytest.mark.parametrize("fit_intercept", [False, True])
def test_stream_learns_class_that_fit_lacked(fit_intercept):
    X, y = np.tile(np.eye(3), (100, 1)), np.tile(np.arange(3), 100)
    model = AcceleratedPerceptron(fit_intercept=fit_intercept).fit(X, y, sample_weight=y != 1)
    assert 1 not in model.predict(X)
    assert model.partial_fit(X, y).partial_fit(X, y).score(X, y) == 1


def fit_in_batches(model, X, y, size):
    for begin in range(0, len(y), size):
        model.partial_fit(X[begin : begin + size], y[begin : begin + size], classes=np.unique(y))
    return model


@pytest.mark.parametrize("size", [3, 100, 2000])
@pytest.mark.parametrize("load", NOISY_DATASETS[:2])
def test_noisy_stream_matches_linear_svc(load, size):
    X, y = load()
    X = X * np.logspace(0, 4, X.shape[1]) + 1000
    model = fit_in_batches(AcceleratedPerceptron(), X, y, size)
    assert model.n_samples_seen_ == len(y)
    assert model.score(X, y) >= LinearSVC().fit(scale(X), y).score(scale(X), y) - 0.03


def test_stream_resumes_exactly_after_serialization():
    X, y = datasets.load_iris(return_X_y=True)  # Sorted, so the first batch has one class.
    uninterrupted, resumed = AcceleratedPerceptron(), AcceleratedPerceptron()
    for epoch in range(4):
        if epoch == 2:
            resumed = pickle.loads(pickle.dumps(resumed))
        fit_in_batches(uninterrupted, X, y, 40)
        fit_in_batches(resumed, X, y, 40)
    assert_array_equal(resumed.coef_, uninterrupted.coef_)
    assert_array_equal(resumed.intercept_, uninterrupted.intercept_)
    assert uninterrupted.coef_.all()


def test_partial_fit_continues_fit():
    X, y = make_separable(2000, 20, margin=0.05)
    model = AcceleratedPerceptron().fit(X, y).partial_fit(X[:10], y[:10])
    assert model.score(X, y) > 0.99
    assert model.n_samples_seen_ == 2010
    assert not hasattr(model, "separated_")


def test_invalid_batch_preserves_state():
    X, y = np.eye(2), ["ham", "spam"]
    with pytest.raises(ValueError, match="classes must be passed"):
        AcceleratedPerceptron().partial_fit(X, y)
    model = AcceleratedPerceptron().partial_fit(X, y, classes=y)
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match="label 'eggs'"):
        model.partial_fit(X, ["ham", "eggs"])
    with pytest.raises(ValueError, match="NaN at row 0, column 1"):
        model.partial_fit([[0, np.nan]], ["ham"])
    with pytest.raises(ValueError, match="differs from classes_"):
        model.partial_fit(X, y, classes=["ham", "eggs"])
    assert pickle.dumps(model) == before
    with pytest.raises(ValueError, match="fit_intercept cannot change"):
        model.set_params(fit_intercept=False).partial_fit(X, y)


def test_training_does_not_import_scikit_learn():
    code = "import sys, swiftmargin._sgd.perceptron; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_memory_error_states_model_size():
    X = sparse.eye_array(5000, 2**31 - 1, format="csr")
    with pytest.raises(MemoryError, match="5,000 x 2,147,483,647 weights takes"):
        AcceleratedPerceptron().fit(X, np.arange(5000))


@pytest.mark.parametrize("size", [1e3, 1e18])
def test_separates_with_one_huge_entry(size):
    X, y = make_separable(1000, 10, margin=0.02)
    column = np.argmax(np.abs(y @ X))
    X[7, column] = size * y[7] * np.sign(y @ X[:, column])
    assert AcceleratedPerceptron().fit(X, y).score(X, y) == 1


@pytest.mark.parametrize("seed", range(10))
def test_separates_adjacent_points(seed):
    X = np.random.default_rng(seed).normal(size=(2000, 1))
    assert AcceleratedPerceptron().fit(X, X[:, 0] > np.median(X)).separated_


def make_scaled_rows(scales, seed=0):
    X, y = make_separable(len(scales), 12, margin=0.1, random_state=seed)
    return X * np.asarray(scales)[:, None], y


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("offset", [0.0, 1e5])
@pytest.mark.parametrize(
    "scales",
    [
        [1e3] * 15 + [1] * 285,
        [1e9] * 90 + [1] * 210,
        [1e3] * 200 + [1] * 100,
        np.logspace(-2, 4, 300),
    ],
    ids=["few_large", "many_large", "mostly_large", "log_uniform"],
)
def test_separates_varying_row_norms(scales, offset, seed):
    X, y = make_scaled_rows(scales, seed)
    assert AcceleratedPerceptron().fit(X + offset, y).score(X + offset, y) == 1


def test_timestamp_column_does_not_hide_large_rows():
    X, y = make_scaled_rows([1e3] * 15 + [1] * 285)
    model = AcceleratedPerceptron().fit(append_timestamp(X), y)
    assert model.separated_
    assert model.result_.passes[0] < 15  # A stall and a retry take over 20.


@pytest.mark.parametrize("seed", range(3))
def test_separates_threshold_in_heavy_tail(seed):
    # The rows that determine the threshold are outliers to the first preconditioner.
    X = np.random.default_rng(seed).lognormal(sigma=3, size=(1000, 1))
    y = X[:, 0] > 1000
    X[y] *= 1.2
    assert AcceleratedPerceptron().fit(X, y).score(X, y) == 1


def test_stream_with_large_rows():
    X, y = make_scaled_rows(np.resize([1e3] + [1] * 19, 2000))
    assert fit_in_batches(AcceleratedPerceptron(), X, y, 200).score(X, y) > 0.98
