"""Every input path gives the same rows: pipes, compression, blocks and ranges."""

import bz2
import gzip
import io
import lzma
import os
import threading
from compression import zstd
from itertools import pairwise

import dask
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from swiftmargin import load_svmlight
from swiftmargin._cli import main
from swiftmargin._io import lines
from swiftmargin._io.layout import LayoutRequest
from swiftmargin._io.store_writer import write_store
from swiftmargin._io.svmlight import SvmlightReader
from swiftmargin.dask import load_svmlight as load_with_dask

TEXT = b"".join(b"%d %d:%d\n" % (row, row % 7 + 1, row) for row in range(20_000))
COMPRESSORS = [
    gzip.compress,
    bz2.compress,
    lambda text: lzma.compress(text, preset=0),
    zstd.compress,
]


def read_blocks(source, *, block_bytes, zero_based, n_features=None, on_progress=None):
    request = LayoutRequest(zero_based, n_features)
    for block in SvmlightReader(source, request, on_progress=on_progress).read_blocks(block_bytes):
        yield block.apply_layout(request.resolve([block.index_range]))


def read_range(path, start, stop):
    return SvmlightReader(path).read_range(start, stop)


def assert_matches_text(loaded):
    X, y = loaded
    assert_array_equal(y, np.arange(20_000))
    assert_array_equal(X.data, y)
    assert_array_equal(X.indices, y % 7)


class ShortReader:
    """Returns short reads, and has no method but ``read``."""

    def __init__(self, data):
        self.file = io.BytesIO(data)

    def read(self, size):
        return self.file.read(min(size, 1 + self.file.tell() % 999))


@pytest.mark.parametrize("compress", [bytes, *COMPRESSORS])
def test_source_types(tmp_path, compress):
    data = compress(TEXT[:1000]) + compress(TEXT[1000:])
    path, pipe = tmp_path / "data", tmp_path / "pipe"
    path.write_bytes(data)
    os.mkfifo(pipe)

    assert_matches_text(load_svmlight(str(path)))
    assert_matches_text(load_svmlight(ShortReader(data)))
    for buffering in (0, -1):
        with path.open("rb", buffering=buffering) as file:
            assert_matches_text(load_svmlight(file))
            assert not file.closed
    writer = threading.Thread(target=pipe.write_bytes, args=(data,), daemon=True)
    writer.start()
    assert_matches_text(load_svmlight(pipe))
    writer.join()


def test_text_file_is_read_from_current_position(tmp_path):
    path = tmp_path / "data"
    path.write_bytes("title\n# größe\n".encode() + TEXT)
    with path.open(encoding="utf-8") as file:
        file.readline()
        assert_matches_text(load_svmlight(file))
    assert_matches_text(load_svmlight(io.StringIO(TEXT.decode())))


def test_non_blocking_pipe_is_rejected():
    reader, writer = os.pipe()
    os.set_blocking(reader, False)
    with os.fdopen(reader, "rb") as file, os.fdopen(writer, "wb", buffering=0) as write_end:
        write_end.write(b"1 1:1\n2 1:1\n")
        with pytest.raises(ValueError, match="non-blocking"):
            load_svmlight(file)


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_corrupt_archive(tmp_path, compress):
    data, path = compress(TEXT), tmp_path / "archive"
    for corrupt in (data[: len(data) // 2], data[:20] + b"\xff" * 50 + data[70:]):
        path.write_bytes(corrupt)
        with pytest.raises(ValueError, match="archive is truncated or corrupt"):
            load_svmlight(path)


def test_max_line_length(monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 1000)

    def read(length):
        text = b"1 1:1\n" + b"2 1:1".ljust(length) + b"\n3 1:1\n"
        blocks = read_blocks(io.BytesIO(text), zero_based=False, block_bytes=16)
        return [label for block in blocks for label in block.labels.to_vector()]

    assert read(1000) == [1, 2, 3]
    with pytest.raises(ValueError, match="line 2: the line exceeds the maximum of 1,000"):
        read(1001)


def test_blocks_are_bounded_and_lazy():
    file, lengths = io.BytesIO(TEXT), []
    blocks = read_blocks(file, zero_based=False, block_bytes=4096, on_progress=lengths.append)

    assert next(blocks).X.shape[0] > 0
    assert file.tell() == 4096
    assert max(block.X.shape[0] for block in blocks) < 4096 / 6
    assert sum(lengths) == len(TEXT)


def test_ranges_partition_rows(tmp_path):
    text = b"\xef\xbb\xbf# 1 2:3\r\n\n5 9 2\r\n1 1:1\r\n\r\n22 2:2 # 7\r3\n\n4 4:44\r\r\n5 5:5"
    path = tmp_path / "data"
    path.write_bytes(text)
    for step in range(1, len(text) + 1):
        parts = [read_range(path, start, start + step) for start in range(0, len(text) + 9, step)]
        assert np.concatenate([part.labels.values for part in parts]).tolist() == [1, 22, 3, 4, 5]
        assert np.concatenate([part.values for part in parts]).tolist() == [1, 2, 44, 5]


@pytest.mark.parametrize("length", range(2**16 - 2, 2**16 + 3))
def test_range_with_long_line(tmp_path, length):
    path = tmp_path / "data"
    path.write_bytes(b"1 1:1".ljust(length) + b"\r\n2 1:1\r\nbad")
    assert read_range(path, 0, 1).labels.values.tolist() == [1]
    assert read_range(path, 1, length + 3).labels.values.tolist() == [2]
    with pytest.raises(ValueError, match="line 3"):
        read_range(path, 1, 2**62)


def test_range_rejects_late_header(tmp_path):
    path = tmp_path / "data"
    path.write_bytes(b"1 1:1\n1 2 3\n")
    with pytest.raises(ValueError, match="line 2, column 3"):
        read_range(path, 6, 12)


def generate_file(rng):
    """Return random rows and labels, written in a random variant of the syntax."""

    def choose(*choices):
        return choices[rng.integers(len(choices))]

    n_rows, n_columns, base = rng.integers(1, 40), rng.integers(1, 30), choose(0, 1)
    dense = rng.normal(size=(n_rows, n_columns)) * 10.0 ** rng.integers(-9, 9, (n_rows, n_columns))
    dense = np.where(rng.random(dense.shape) < 0.3, dense.round(), dense)
    dense *= rng.random(dense.shape) < rng.random()
    dense[rng.integers(n_rows), [0, -1]] = 1.0  # These determine the index base and the width.
    text, labels = choose("", "\ufeff") + choose("", f"{n_rows} {n_columns} 9\n"), []
    for row in dense.tolist():
        columns = choose(np.sort, rng.permutation)(np.flatnonzero(row))
        labels.append(choose((1,), (-1234567,), (rng.normal(),), (2, 5), () if any(row) else (0,)))
        tokens = [choose(",", ", ").join(map(str, labels[-1])), choose("", "", "qid:12")]
        colon = choose(":", ":", ": ")
        number_format = choose("{!r}", "{:+.17g}", "{:.17E}", "{:.40f}")
        tokens += [
            f"{column + base}{colon}{number_format.format(row[column])}" for column in columns
        ]
        text += choose("", "", " ", "\n", "# 1:2\n") + choose(" ", "\t", "  ").join(tokens)
        text += choose("", " ", " # é") + choose("\n", "\r\n", "\r")
    return choose(text, text.rstrip()).encode(), dense, labels, base == 0


@pytest.mark.parametrize("seed", range(150))
def test_random_files_round_trip(tmp_path, seed):
    rng = np.random.default_rng(seed)
    text, dense, labels, zero_based = generate_file(rng)
    path = tmp_path / "data"
    path.write_bytes(text)
    block_bytes = rng.integers(1, 300)
    offsets = [0, *np.sort(rng.integers(len(text), size=5)), len(text)]
    ranges = [read_range(path, start, stop) for start, stop in pairwise(offsets)]
    layout = LayoutRequest().resolve([part.index_range for part in ranges])
    layout_options = {"zero_based": zero_based, "n_features": dense.shape[1]}

    for parts in (
        [SvmlightReader(path).read_all().apply_layout(layout)],
        list(read_blocks(path, block_bytes=block_bytes, **layout_options)),
        [part.apply_layout(layout) for part in ranges],
        [
            write_store(
                SvmlightReader(path).read_blocks(block_bytes), tmp_path / "store", LayoutRequest()
            )
        ],
    ):
        X = sparse.vstack([part.X for part in parts], format="csr")
        assert_array_equal(X.toarray(), dense)
        assert_array_equal(X.indices, dense.nonzero()[1])
        assert [row for part in parts for row in part.labels.to_tuples()] == labels
        assert parts[0].layout.zero_based == zero_based


@pytest.mark.parametrize("n_threads", [1, 3])
def test_multiple_blocks(n_threads):
    X, y = load_svmlight(io.BytesIO(TEXT * 70), n_threads=n_threads)

    assert_array_equal(y, np.tile(np.arange(20_000), 70))
    assert_array_equal(X.data, y)
    assert_array_equal(X.indices, y % 7)
    assert_array_equal(X.indptr, np.arange(len(y) + 1))


@pytest.fixture(params=["load_svmlight", "convert", "dask"])
def count_rows(request, tmp_path, capsys):
    """Return a function that reads bytes through one public reader, and returns the row count."""

    def count_rows(data):
        path = tmp_path / "data"
        path.write_bytes(data)
        if request.param == "dask":
            with dask.config.set(scheduler="synchronous"):
                return len(load_with_dask(path, block_bytes=100)[1].compute())
        if request.param == "convert":
            if main(["convert", str(path), str(tmp_path / "store")]):
                raise ValueError(capsys.readouterr().err)
            path = tmp_path / "store"
        return len(load_svmlight(path)[1])

    return count_rows


@pytest.mark.parametrize("compress", COMPRESSORS)
@pytest.mark.parametrize("padding_size", [4, 2**17])
def test_stream_padding_is_skipped(count_rows, compress, padding_size):
    stream = compress(b"1 1:1\n" * 50) + bytes(padding_size)
    assert count_rows(stream + compress(b"") + stream) == 100


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_corrupt_later_stream_is_rejected(count_rows, compress):
    stream = compress(b"1 1:1\n" * 50)
    for suffix in (
        b"X" + stream[1:],
        stream[:12] + b"\xff" * 9,
        stream[:-1],
        stream[:1],
        b"1 1:1\n",
    ):
        with pytest.raises(ValueError, match="truncated or corrupt"):
            count_rows(stream + suffix)


def test_zstd_skippable_frame(count_rows):
    assert count_rows(b"\x50\x2a\x4d\x18\2\0\0\0ab" + zstd.compress(b"1 1:1\n2 1:1\n")) == 2


def test_count_header_detects_truncation(count_rows):
    assert count_rows(b"50 1 1\n" + b"1 1:1\n" * 50) == 50
    with pytest.raises(ValueError, match="declares 51 rows, but the file has 50"):
        count_rows(b"51 1 1\n" + b"1 1:1\n" * 50)


def test_dask_rejects_ambiguous_index_base(tmp_path):
    (tmp_path / "data").write_bytes(b"1 1:3 2:1\n")
    with dask.config.set(scheduler="synchronous"), pytest.raises(ValueError, match="zero_based"):
        load_with_dask(tmp_path / "data", n_features=4)
