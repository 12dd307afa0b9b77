"""Sparse weights in model files, and memory mapping."""

import io
import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from swiftmargin import LinearClassifier, load_model, save_model
from tests.estimators.problems import make_classes, make_sparse_problem


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def read_version(path):
    with np.load(path) as archive:
        return json.loads(archive["swiftmargin.json"])["version"]


@pytest.mark.parametrize("memory_map", [False, True])
@pytest.mark.parametrize("threshold", [0, 0.01, 100])
def test_round_trip(path, threshold, memory_map):
    X, y = make_sparse_problem(4, 1000, 10_000)
    y = np.eye(4)[y]
    model = LinearClassifier(prune_threshold=threshold).fit(X, sparse.csr_array(y))
    save_model(model, path)
    loaded = load_model(path, memory_map=memory_map)

    assert read_version(path) == (2 if threshold else 1)
    assert loaded.result_.prune_threshold == loaded.prune_threshold == threshold
    assert loaded.coef_.dtype == model.coef_.dtype
    assert_array_equal(loaded.decision_function(X), model.decision_function(X))
    assert (loaded.predict(X) != model.predict(X)).nnz == 0
    arrays = [loaded.coef_.data, loaded.coef_.indices] if threshold else [loaded.coef_]
    assert all(array.flags.writeable != memory_map for array in arrays if array.size)
    save_model(loaded, path)  # Replaces the mapped file.
    assert_array_equal(loaded.decision_function(X), load_model(path).decision_function(X))


def test_l1_model_is_stored_sparsely(path):
    model = LinearClassifier(l1_ratio=1).fit(*make_sparse_problem(3, 200, 100_000, 5))
    save_model(model, path)
    assert model.coef_.any()
    assert path.stat().st_size < model.coef_.nbytes / 100
    assert_array_equal(load_model(path).coef_, model.coef_, strict=True)


def test_liblinear_export(path):
    X, y = make_classes("multiclass")
    model = LinearClassifier(prune_threshold=0.1).fit(X, y)
    save_model(model, path, format="liblinear")
    assert_array_equal(load_model(path).coef_, model.coef_.toarray())
    with pytest.raises(ValueError, match="cannot be memory-mapped"):
        load_model(path, memory_map=True)


def test_mapped_file_is_checksummed(path):
    model = LinearClassifier(prune_threshold=0.01).fit(*make_sparse_problem(3, 200, 5000))
    save_model(model, path)
    content = bytearray(path.read_bytes())
    content[content.index(model.coef_.data.tobytes()) + model.coef_.data.nbytes - 4] ^= 1
    path.write_bytes(content)
    with pytest.raises(ValueError, match=r"corrupt.*wrong CRC-32"):
        load_model(path, memory_map=True)


@pytest.mark.parametrize(
    ("key", "value"),
    [("problems", 4), ("problems", -1), ("counts", 99), ("column_steps", 99), ("values", np.nan)],
)
def test_invalid_sparse_arrays(path, key, value):
    source = io.BytesIO()
    save_model(LinearClassifier().fit(*make_classes("multiclass")).sparsify(), source)
    with zipfile.ZipFile(source) as original, zipfile.ZipFile(path, "w") as modified:
        for name in original.namelist():
            content = io.BytesIO(original.read(name))
            if name == f"coef.{key}.npy":
                array = np.load(content)
                array[1] = value
                np.save(content := io.BytesIO(), array)
            modified.writestr(name, content.getvalue())
    with pytest.raises(ValueError, match=r"truncated or corrupt.*coef"):
        load_model(path)
