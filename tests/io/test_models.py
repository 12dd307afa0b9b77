"""save_model, load_model and the model file."""

import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal, assert_equal
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

from swiftmargin import (
    AcceleratedPerceptron,
    LinearClassifier,
    LinearClassifierCV,
    LinearRegressor,
    load_model,
    save_model,
)

_rng = np.random.default_rng(0)
CODES = np.arange(60) % 3
X = 8 * np.eye(3, 4)[CODES] + _rng.normal(size=(60, 4))
NAMES = np.array(["ham", "späm", "a\nb"])[CODES]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model"


def get_state(estimator):
    state = {name: value for name, value in vars(estimator).items() if value is not None}
    state.pop("_is_loaded")
    if "_precision" in state:
        state["_precision"] = vars(state["_precision"])
    return state | {"result_": vars(estimator.result_)}


def rewrite_model_file(path, changes=(), members=(), compression=zipfile.ZIP_STORED):
    """Return a copy of the file with some fields or members replaced."""
    with zipfile.ZipFile(path) as archive:
        content = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(content["swiftmargin.json"]) | dict(changes)
    content |= {"swiftmargin.json": json.dumps(document), **dict(members)}
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", compression) as archive:
        for name, data in content.items():
            archive.writestr(name, data)
    return io.BytesIO(file.getvalue())


def encode_npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("estimator", "y"),
    [
        (LinearClassifier(probability=True, class_weight={"ham": 2.0}), NAMES),
        (LinearClassifier("logistic", class_weight={True: 3}), CODES == 1),
        (LinearClassifier(C=np.float32(0.5), warm_start=True), pd.Series(NAMES)),
        (LinearClassifier(class_weight={np.int64(2**62): 2}), CODES * 2**61),
        (LinearClassifier(), np.datetime64("2020-01-01") + CODES.astype("timedelta64[D]")),
        (LinearClassifier(probability=True), np.eye(3)[CODES]),
        (LinearClassifierCV(Cs=np.array([0.1, 1]), scoring="f1_macro"), CODES),
        (LinearRegressor(), X[:, 0]),
        (LinearRegressor("squared_epsilon_insensitive"), X[:, :2]),
        (AcceleratedPerceptron(), NAMES),
    ],
)
def test_round_trip(path, estimator, y):
    frame = pd.DataFrame(X, columns=["a", "b c", "$array", "ü"])
    estimator.fit(frame, y)
    save_model(estimator, path, zero_based=True)
    loaded = load_model(path)
    assert type(loaded) is type(estimator)
    assert_equal(get_state(loaded), get_state(estimator) | {"zero_based_": True})
    assert_array_equal(loaded.predict(frame), estimator.predict(frame), strict=True)
    assert loaded.coef_.flags.f_contiguous  # Otherwise predict would copy the weights.

    first = path.read_bytes()
    save_model(loaded, path)
    assert path.read_bytes() == first


def test_stream_resumes_in_new_process(tmp_path, path):
    uninterrupted = AcceleratedPerceptron(random_state=None)
    for batch_index in range(4):
        if batch_index == 2:
            save_model(uninterrupted, path)
        uninterrupted.partial_fit(X, NAMES, classes=NAMES)
    np.savez(tmp_path / "rows", X=X, y=NAMES)
    script = (
        "import sys, numpy, swiftmargin\n"
        "model, rows = swiftmargin.load_model(sys.argv[1]), numpy.load(sys.argv[2])\n"
        "print(model.partial_fit(**rows).partial_fit(**rows).decision_function(rows['X']).tolist())"
    )
    out = subprocess.check_output([sys.executable, "-c", script, path, tmp_path / "rows.npz"])
    assert_array_equal(json.loads(out), uninterrupted.decision_function(X))


def test_index_base_is_kept_by_partial_fit_and_reset_by_fit(path):
    save_model(AcceleratedPerceptron().fit(X, CODES), path, zero_based=True)
    save_model(load_model(path).partial_fit(X, CODES), path)
    assert load_model(path).zero_based_ is True
    save_model(load_model(path).fit(X, CODES), path)
    assert load_model(path).zero_based_ == "auto"


def test_index_base_stays_cleared_after_fit(path):
    save_model(AcceleratedPerceptron().fit(X, CODES), path, zero_based=True)
    save_model(load_model(path).fit(X, CODES).partial_fit(X, CODES), path)
    assert load_model(path).zero_based_ == "auto"


def test_callables_are_omitted(path):
    estimator = LinearClassifierCV(Cs=2, cv=KFold(2), callback=lambda _: None).fit(X, CODES)
    with pytest.warns(UserWarning, match="defaults: callback, cv"):
        save_model(estimator, path)
    assert load_model(path).get_params() == LinearClassifierCV(Cs=2).get_params()


def test_failed_save_keeps_existing_file(path):
    path.write_bytes(b"existing")
    non_finite = LinearClassifier().fit(X, CODES)
    non_finite.coef_[0, 0] = np.nan
    path_labels = LinearClassifier().fit(X, pd.Series([Path(name) for name in NAMES]))
    for estimator, error, message in (
        (LinearClassifier(), NotFittedError, "not fitted"),
        ("model", TypeError, "got str"),
        (non_finite, ValueError, "coef must be finite; found nan"),
        (path_labels, TypeError, "cannot store the .*Path in classes"),
    ):
        with pytest.raises(error, match=message):
            save_model(estimator, path)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"existing"]


def test_corruption_is_detected(path):
    estimator = LinearClassifier().fit(X, CODES)
    save_model(estimator, path)
    data = path.read_bytes()
    for offset in range(1, len(data), 3):
        with pytest.raises(ValueError, match="truncated or corrupt"):
            load_model(io.BytesIO(data[:offset]))
        try:
            loaded = load_model(
                io.BytesIO(data[:offset] + bytes([data[offset] ^ 9]) + data[offset + 1 :])
            )
        except ValueError:
            continue
        assert_equal(get_state(loaded), get_state(estimator) | {"zero_based_": "auto"})


def test_invalid_files_are_rejected(path):
    save_model(LinearClassifier().fit(X, CODES), path)
    other_zip = io.BytesIO()
    np.savez(other_zip, X=X)
    huge = encode_npy(np.zeros((3, 4))).replace(b"(3, 4), }" + b" " * 10, b"(3, 40000000000), }")
    for file, message in (
        (io.BytesIO(), "is empty"),
        (io.BytesIO(b"\x80\x04K\x01."), "not a model file"),
        (io.BytesIO(other_zip.getvalue()), "not a model file"),
        (rewrite_model_file(path, {"version": 3}), "version 3.*Upgrade"),
        (rewrite_model_file(path, {"estimator": "load_model"}), "unknown estimator"),
        (rewrite_model_file(path, {"settings": {"color": 1}}), "color"),
        (
            rewrite_model_file(path, members={"classes.npy": encode_npy([1, 2])}),
            "classes must be an array of shape",
        ),
        (rewrite_model_file(path, members={"classes.npy": encode_npy([None] * 3)}), "corrupt"),
        (rewrite_model_file(path, members={"coef.npy": huge}), "does not have the size"),
        (rewrite_model_file(path, compression=zipfile.ZIP_DEFLATED), "is compressed"),
    ):
        with pytest.raises(ValueError, match=message):
            load_model(file)


@pytest.mark.parametrize("format", ["swiftmargin", "liblinear"])
@pytest.mark.parametrize("prefix", [b"", b"other content"])
def test_save_to_open_file(format, prefix):
    estimator, file = LinearClassifier().fit(X, CODES), io.BytesIO()
    file.write(prefix)
    save_model(estimator, file, format=format)
    file.seek(len(prefix))
    assert_array_equal(load_model(file).coef_, estimator.coef_)
