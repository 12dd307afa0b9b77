"""Writing and memory-mapping a store."""

import errno
import io
import os
import resource
import struct
import tracemalloc
from contextlib import contextmanager

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from swiftmargin import load_svmlight
from swiftmargin._io import rows
from swiftmargin._io.layout import Layout, LayoutRequest
from swiftmargin._io.store import is_store, open_store
from swiftmargin._io.store_writer import write_store
from swiftmargin._io.svmlight import SvmlightReader

TEXT = b"1234567 1:0.5 3:-2\n1.5\n2:4\n"


def convert_text(text, path, block_bytes=2**23, **layout_options):
    request = LayoutRequest(**layout_options)
    return write_store(SvmlightReader(io.BytesIO(text)).read_blocks(block_bytes), path, request)


def write_reference_store(path, counts, sections):
    """Write version 1 from the manual's description alone. An int is that many zero bytes."""
    with path.open("wb") as file:
        file.write(b"\x89swiftmarginCSR\n" + struct.pack("<7Q", 1, *counts))
        for section in sections:
            file.seek(-file.tell() % 4096, os.SEEK_CUR)
            if isinstance(section, int):
                file.seek(section, os.SEEK_CUR)
            else:
                file.write(section.tobytes())


def is_mapped(array):
    while array is not None and not isinstance(array, np.memmap):
        array = array.base
    return array is not None and array.filename is not None


def test_store_shares_layout_with_text(tmp_path):
    path = tmp_path / "store"
    convert_text(b"1 1:5 2:6\n-1 2:7\n", path)
    (X, y), _ = load_svmlight([path, io.BytesIO(b"1 3:1\n")])
    assert (X.toarray().tolist(), y.tolist()) == ([[5, 6, 0], [0, 7, 0]], [1, -1])
    assert is_mapped(X.data)
    assert is_mapped(X.indices)
    (X, _), _ = load_svmlight([path, io.BytesIO(b"1 0:1\n")])
    assert X.toarray().tolist() == [[0, 5, 6], [0, 0, 7]]
    with pytest.warns(UserWarning, match="Dropped 2"):
        assert load_svmlight(path, zero_based=False, n_features=1)[0].toarray().tolist() == [
            [5],
            [0],
        ]
    convert_text(b"1 0:5\n", path)
    with pytest.raises(ValueError, match="stored with 0-based indices"):
        load_svmlight(path, zero_based=False)


def test_format_matches_documentation(tmp_path):
    sections = [
        np.array([0.5, -2, 4], "<f8"),
        np.array([0, 2, 1], "<i4"),
        np.array([0, 2, 2, 3], "<i4"),
        np.array([1234567, 1.5], "<f8"),
        np.array([0, 1, 2, 2], "<i8"),
    ]
    write_reference_store(tmp_path / "expected", (3, 3, 3, 2, 0, 0), sections)
    stored = convert_text(TEXT, tmp_path / "store")

    assert (tmp_path / "store").read_bytes() == (tmp_path / "expected").read_bytes()
    assert is_store(tmp_path / "store")
    assert_array_equal(stored.X @ np.array([1, 10, 100]), [-199.5, 0, 40])
    assert_array_equal(stored.labels.to_vector(), [1234567, 1.5, np.nan])
    for array in (stored.X.data, stored.X.indices, stored.X.indptr):
        assert is_mapped(array)
        assert not array.flags.writeable


def test_open_2_to_the_31_entries_without_copy(tmp_path):
    n_entries = 2**31 + 2
    offsets = np.array([0, 2**30, 2**31, n_entries], "<i8")
    sections = [8 * n_entries, 8 * n_entries, offsets, 0, np.zeros(4, "<i8")]
    # The file is sparse, so it takes almost no disk space.
    write_reference_store(tmp_path / "store", (3, 2**30, n_entries, 0, 1, 0), sections)

    tracemalloc.start()
    X = open_store(tmp_path / "store").X
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    (tmp_path / "store").unlink()

    assert X.nnz == n_entries
    assert X.indices.dtype == X.indptr.dtype == np.int64
    assert all(map(is_mapped, (X.data, X.indices, X.indptr)))
    assert peak < 1e6


def test_int64_indices(tmp_path, monkeypatch):
    monkeypatch.setattr(rows, "select_index_dtype", lambda *_: np.dtype("<i8"))
    X = convert_text(TEXT, tmp_path / "store").X

    assert X.indices.dtype == np.int64
    assert is_mapped(X.indices)
    assert_array_equal(X.toarray(), [[0.5, 0, -2], [0, 0, 0], [0, 4, 0]])


@pytest.mark.parametrize(
    ("zero_based", "n_features", "expected", "n_dropped"),
    [
        (False, 2, [[0.5, 0], [0, 0], [0, 4]], 1),
        (True, 2, [[0, 0.5], [0, 0], [0, 0]], 2),
        (False, 4, [[0.5, 0, -2, 0], [0, 0, 0, 0], [0, 4, 0, 0]], 0),
        (True, 1, [[0], [0], [0]], 3),
    ],
)
def test_explicit_layout(tmp_path, zero_based, n_features, expected, n_dropped):
    options = {"zero_based": zero_based, "n_features": n_features, "block_bytes": 4}
    stored = convert_text(TEXT, tmp_path / "store", **options)

    assert_array_equal(stored.X.toarray(), expected)
    assert stored.layout == Layout(zero_based, n_features)
    assert stored.n_dropped == n_dropped


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda data: TEXT, "not a swiftmargin store"),
        (lambda data: data[:30], "truncated"),
        (lambda data: data[:-1], "truncated"),
        (lambda data: data[:16] + b"\2" + data[17:], "version 2"),
        (lambda data: data[:24] + b"\xff" * 8 + data[32:], "truncated or corrupt"),
        (lambda data: data[:32] + b"\xff" * 8 + data[40:], "header is invalid"),
        (lambda data: data[:12292] + b"\x09" + data[12293:], "offsets do not increase"),
    ],
)
def test_invalid_store_is_rejected(tmp_path, corrupt, message):
    path = tmp_path / "corrupt"
    convert_text(TEXT, tmp_path / "store")
    path.write_bytes(corrupt((tmp_path / "store").read_bytes()))
    with pytest.raises(ValueError, match=message):
        open_store(path)


@contextmanager
def limit_file_size(n_bytes):
    """Writes past ``n_bytes`` fail, as on a full disk."""
    original_limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (n_bytes, original_limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, original_limits)


@pytest.mark.parametrize("n_bytes", [0, 50_000, 140_000, 300_000])
def test_full_disk_keeps_existing_store(tmp_path, n_bytes):
    path = tmp_path / "store"
    convert_text(TEXT, path)
    with pytest.raises(OSError, match="store") as error_info, limit_file_size(n_bytes):
        convert_text(TEXT * 5000, path)

    assert (error_info.value.errno, error_info.value.filename) == (errno.EFBIG, str(path))
    assert list(tmp_path.iterdir()) == [path]
    assert open_store(path).X.shape == (3, 3)


def test_parse_error_leaves_no_file(tmp_path):
    with pytest.raises(ValueError, match="line 301"):
        convert_text(TEXT * 100 + b"1 3", tmp_path / "store", block_bytes=64)
    assert not list(tmp_path.iterdir())


def test_declared_label_count_is_stored(tmp_path):
    convert_text(b"2 4 7\n0,2 0:1\n1 3:1\n", tmp_path / "store")
    assert load_svmlight(tmp_path / "store")[1].shape == (2, 7)
