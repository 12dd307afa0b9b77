"""Default fits reach their tolerance on real data sets."""

import numpy as np
import pytest

from bench.variants import add_conflicting_duplicates, append_column, merge_classes
from bench.workloads import Source, get_default_cache
from swiftmargin import LinearClassifier, load_svmlight
from tests.real_data import DATA_DIRECTORY, SVMLIGHT_DIRECTORY, requires_real_data

from .reference import compute_objective

FILES = [
    "a9a",
    "a9a.t",
    "agaricus.txt.test",
    "agaricus.txt.train",
    "heart_scale",
    "mq2008_head.txt",
    "mushrooms",
    "pendigits",
    "yeast_test.txt",
]
LARGE_SETS = ["sector", "fashion_mnist", "imdb", "news20", "tripadvisor"]

pytestmark = requires_real_data


@pytest.mark.parametrize(
    "name",
    [*FILES, "covtype", "protein", *(pytest.param(n, marks=pytest.mark.slow) for n in LARGE_SETS)],
)
def test_default_fit_converges_on_real_data(name):
    if name in FILES:
        X, y = load_svmlight(SVMLIGHT_DIRECTORY / name)
    else:
        X, y = Source(DATA_DIRECTORY, get_default_cache()).load(name)

    for C in (0.01, 1, 100):
        model = LinearClassifier(C=C).fit(X, y)

        assert model.gap_.max() <= 1e-4
        is_positive = y.toarray()[:, -1] == 1 if y.ndim == 2 else y == model.classes_[-1]
        objective = compute_objective(model, X, np.where(is_positive, 1, -1), problem=-1)
        assert model.result_.objective[-1] == pytest.approx(objective, rel=1e-8)


@pytest.mark.slow
@pytest.mark.parametrize("has_unscaled_columns", [False, True])
@pytest.mark.parametrize("has_duplicates", [False, True])
def test_word_counts_converge_within_100_passes(has_duplicates, has_unscaled_columns):
    X, y = merge_classes(*Source(DATA_DIRECTORY, get_default_cache()).load("news20-counts"))
    if has_duplicates:
        X, y = add_conflicting_duplicates(X, y)
    if has_unscaled_columns:
        X, y = append_column(*append_column(X, y, 1e5, 0.5), 1.7e9, 0.01)

    for C in (1, 10, 1000):
        result = LinearClassifier(C=C, max_passes=200).fit(X, y).result_
        assert result.converged
        assert result.passes <= 100
