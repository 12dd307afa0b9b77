"""The grammar, its variants and its errors."""

import io
import re
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.datasets import load_svmlight_file

from swiftmargin import LinearClassifier, load_svmlight
from tests.real_data import SVMLIGHT_DIRECTORY, requires_real_data

PLAIN = b"1 1:0.5 3:-2\n-1 2:4\n1\n"


def load_bytes(text, **options):
    return load_svmlight(io.BytesIO(text), **options)


@requires_real_data
@pytest.mark.parametrize("path", sorted(SVMLIGHT_DIRECTORY.glob("*")), ids=lambda path: path.name)
def test_real_files_match_sklearn(path):
    expected_X, expected_y = load_svmlight_file(path, multilabel="yeast" in path.name)
    X, y = load_svmlight(path)

    assert X.shape == expected_X.shape
    for part in ("indptr", "indices", "data"):
        assert_array_equal(getattr(X, part), getattr(expected_X, part))
    if "yeast" in path.name:
        y = [tuple(np.flatnonzero(row)) for row in y.toarray()]
    assert list(y) == list(expected_y)


VARIANTS = {
    "plain": PLAIN,
    "plus signs": b"+1 1:+0.5 3:-2\n-1 2:4\n+1\n",
    "tabs": PLAIN.replace(b" ", b"\t"),
    "stray blanks": b"  1  1:0.5 \t 3:-2 \n\t-1 2:4\t\n1 \n",
    "blanks after colons": b"1 qid: 3 1: .5 3:\t-2\n-1 2:  4\n1\n",
    "CRLF": PLAIN.replace(b"\n", b"\r\n"),
    "CR": PLAIN.replace(b"\n", b"\r"),
    "CR CR LF": PLAIN.replace(b"\n", b"\r\r\n"),
    "no last line break": PLAIN[:-1],
    "empty lines": b"\n" + PLAIN.replace(b"\n", b"\n \n\n"),
    "index 0": b"1 0:0.5 2:-2\n-1 1:4\n1\n",
    "unsorted": b"1 3:-2 1:0.5\n-1 2:4\n1\n",
    "qid": b"1 qid:3 1:0.5 3:-2\n-1 qid:3 2:4\n1 qid:4\n",
    "comments": b"# caf\xe9 9:9\n1 1:0.5 3:-2 # 7:1\n-1 2:4#\n1#x",
    "count header": b"# counts\n3 3 2\n" + PLAIN,
    "byte-order mark": b"\xef\xbb\xbf" + PLAIN,
    "concatenated files with marks": b"\xef\xbb\xbf1 1:0.5 3:-2\n\xef\xbb\xbf-1 2:4\n1\n",
    "other spellings": b"1.0 001:.5 3:-2.\n-1e0 2:0.4E+1\n10e-01\n",
}


@pytest.mark.parametrize("text", VARIANTS.values(), ids=VARIANTS)
def test_syntax_variants(text):
    X, y = load_bytes(text)

    assert_array_equal(X.toarray(), [[0.5, 0, -2], [0, 4, 0], [0, 0, 0]])
    assert_array_equal(np.diff(X.indices), [2, -1])
    assert_array_equal(y, [1, -1, 1])
    assert X.indices.dtype == np.int32


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("1 1:1 2:nan", "column 7: '2:nan' has a value that is not a finite number"),
        ("1 2:-inf", "column 3: '2:-inf' has a value"),
        ("1 2:1e999", "column 3: '2:1e999' has a value"),
        ("1 2:0.001e99999999999999999999", "column 3: .* has a value"),
        ("1 2:--1", "column 3: '2:--1' has a value"),
        ("1 2:0x10", "column 3: '2:0x10' has a value"),
        ("1 2:1e", "column 3: '2:1e' has a value"),
        ("1 2:0,5", "column 3: '2:0,5' .* decimal separator"),
        ("1 1:1 3", "column 7: '3' is not index:value.* truncated"),
        ("1 1:1 3:", "column 7: '3:' .* truncated"),
        ("1 1: 2:3", "column 3: '1: 2:3' has a value"),
        ("1 5: 1 2: 1 5: 3", "column 13: '5: 3' duplicates"),
        ("1, 2:1", "column 1: '1,' is not a list of labels"),
        ("1 -2:1", "column 3: '-2:1' is not index:value"),
        ("1 2147483648:1", "column 3: .* above the maximum of 2147483647"),
        ("1 4294967297:1", "column 3: '4294967297:1' has an index above"),
        ("1 18446744073709551617:1", "column 3: .* has an index above"),
        ("1 2:1 2:3", "column 7: '2:3' duplicates an earlier index"),
        ("1 5:1 2:1 5:3 1:1", "column 11: '5:3' duplicates an earlier index"),
        ("1 qid:x 1:1", "column 3: 'qid:x' has a query id"),
        ("1 cost:2 1:1", "column 3: 'cost:2' .* weights are not read"),
        ("nan 1:1", "column 1: 'nan' is not a label"),
        ("spam 1:1", "column 1: 'spam' is not a label"),
        ("1,,2 1:1", "column 1: '1,,2' is not a list of labels"),
        ("9007199254740993 1:1", "column 1: .* cannot represent exactly"),
        ("1\xa01:1", r"column 1: '1\\xc2\\xa01:1' .* not ASCII"),
        ("3 3 2", "column 3: '3' is not index:value"),
    ],
)
@pytest.mark.parametrize("line_break", ["\n", "\r\n", "\r"])
def test_error_location(tmp_path, line, message, line_break):
    path = tmp_path / "bad.svm"
    path.write_bytes(line_break.join(["# note", "1 1:1", "", line]).encode())
    with pytest.raises(ValueError, match=f"^{re.escape(str(path))}, line 4, {message}"):
        load_svmlight(path)


def test_first_error_is_reported_with_threads():
    with pytest.raises(ValueError, match="line 200001, column 3: 'first'"):
        load_bytes(b"1 1:1\r\n" * 200_000 + b"1 first\n" + b"1 later\n" * 200_000, n_threads=4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf# only this\n\n", "is empty"),
        (b"label,a,b\n1,2,3\n", "line 1.* CSV"),
        (b"1,0.5,2\n", "line 1.* CSV"),
        (b"1;5;2\n", "line 1.* CSV"),
        (b"1\t5\t2\n0\t1\t1\n", "line 2.* CSV"),
        (b"1,5,2\n0,1,1\n", "looks like a CSV"),
        (b"1, 5, 2\n0, 1, 1\n", "looks like a CSV"),
        *((PLAIN.decode().encode(name), "UTF-16") for name in ("utf-16", "utf-16-le", "utf-16-be")),
        (b"4 3 2\n" + PLAIN, "declares 4 rows, but the file has 3"),
        (b"1 0:1 2147483647:1\n", "2,147,483,648 columns; the maximum"),
    ],
)
def test_other_formats_are_identified(text, message):
    with pytest.raises(ValueError, match=message):
        load_bytes(text)


def test_index_limit_and_count_header():
    assert load_bytes(b"1 2147483647:1")[0].indices.tolist() == [2**31 - 2]
    assert load_bytes(b"3 10 2\n" + PLAIN)[0].shape == (3, 10)
    assert load_bytes(b"1\n2\n")[0].shape == (2, 1)


def test_labels_are_exact():
    labels = [1234567, 1234568, 1.5, 1, 0.2, 0.7, -3, 2**53, 2**60, 1e300]
    assert load_bytes("".join(f"{label} 1:1\n" for label in labels).encode())[1].tolist() == labels


def test_missing_labels():
    text = b"1:1\n2 1:2\n qid:1 1:3\n"
    X, y = load_bytes(text)

    assert_array_equal(X.toarray(), [[1], [2], [3]])
    assert_array_equal(y, [np.nan, 2, np.nan])
    assert_array_equal(
        load_bytes(text, multilabel=True)[1].toarray(), [[0, 0, 0], [0, 0, 1], [0, 0, 0]]
    )
    y = load_bytes(text + b"1234567,3,3 1:1")[1]
    assert dict(y.todok()) == {(1, 2): 1, (3, 3): 1, (3, 1234567): 1}
    with pytest.raises(ValueError, match="several labels, but multilabel=False"):
        load_bytes(b"1,2 1:1", multilabel=False)


def test_file_list_shares_layout():
    texts = [b"1 0:1 2:2", b"1 1:3", b"1,2 4:5"]
    loaded = load_svmlight([io.BytesIO(text) for text in texts])

    rows = [X.toarray()[0].tolist() for X, _ in loaded]
    assert rows == [[1, 0, 2, 0, 0], [0, 3, 0, 0, 0], [0, 0, 0, 0, 5]]
    assert [y.toarray()[0].tolist() for _, y in loaded] == [[0, 1, 0], [0, 1, 0], [0, 1, 1]]


def test_multilabel_output_fits():
    X, y = load_bytes(b"1,3 1:1\n2 2:1\n3:1\n" * 5)
    model = LinearClassifier().fit(X, y)

    predicted = model.predict(X[:3]).toarray()
    assert predicted.tolist() == [[0, 1, 0, 1], [0, 0, 1, 0], [0, 0, 0, 0]]
    assert model.score(X, y) == 1


@pytest.mark.parametrize("label", ["-1", "0.5", "2147483647"])
def test_invalid_multilabel_index(label):
    with pytest.raises(ValueError, match=f"the label {label} in row 3"):
        load_bytes(f"1,2 1:1\n1:1\n{label} 1:1".encode())


def test_explicit_layout():
    options = {"zero_based": True, "n_features": 3}

    assert_array_equal(load_bytes(b"1 1:3", **options)[0].toarray(), [[0, 3, 0]])
    with pytest.warns(UserWarning, match="Dropped 2 of the entries"):
        X, _ = load_bytes(b"1 2:3 3:4\n1 2147483647:1", **options)
    assert_array_equal(X.toarray(), [[0, 0, 3], [0, 0, 0]])
    with pytest.raises(ValueError, match="line 2, column 3: '0:1' has index 0"):
        load_bytes(b"1 1:1\n1 0:1", zero_based=False)


@pytest.mark.parametrize(
    "options", [{"zero_based": 1}, {"n_features": 0}, {"multilabel": "yes"}, {"n_threads": 0}]
)
def test_invalid_options(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        load_bytes(PLAIN, **options)


def test_floats_are_correctly_rounded():
    rng = np.random.default_rng(0)
    numbers = ["1e-320", "-1e-400", "0." + "0" * 400 + "1", "1" + "0" * 400 + "e-400", "-0", "1e23"]
    numbers += ["1.7976931348623157e308", "18446744073709551616", "9999999999999999999"]
    for value in (rng.normal(size=20_000) * 10.0 ** rng.integers(-14, 20, 20_000)).tolist():
        # Rounding is hardest next to the midpoint of two doubles.
        midpoint = (Decimal(value) + Decimal(np.nextafter(value, np.inf))) / 2
        numbers += [repr(value), f"{value:.16g}", f"{value:f}", f"{midpoint:.19g}", f"{midpoint:f}"]
    X, _ = load_bytes("".join(f"0 1:{number}\n" for number in numbers).encode())

    assert_array_equal(X.data.view(np.int64), np.array([*map(float, numbers)]).view(np.int64))


def test_reading_does_not_import_sklearn():
    code = "import sys, swiftmargin._io.store; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_label_list_with_spaces():
    X, y = load_bytes(b"0, 2 1:5\n1,\t2,  3 2:6\n")
    assert X.toarray().tolist() == [[5, 0], [0, 6]]
    assert y.toarray().tolist() == [[1, 0, 1, 0], [0, 1, 1, 1]]


def test_count_header_sets_label_width():
    assert load_bytes(b"2 4 7\n0,2 0:1\n1 3:1\n")[1].shape == (2, 7)
    assert load_bytes(b"1 4 7\n2 0:1\n", multilabel=True)[1].shape == (1, 7)
    with pytest.raises(ValueError, match="declares 4,000,000,000 labels"):
        load_bytes(b"1 4 4000000000\n0,2 0:1\n")


@pytest.mark.parametrize("n_features", [1, 3])
def test_ambiguous_index_base_is_rejected(n_features):
    with pytest.raises(ValueError, match=r"ambiguous.*zero_based"):
        load_bytes(b"1 1:3 2:1\n", n_features=n_features)


@pytest.mark.parametrize(
    ("text", "expected"), [(b"1 0:3", [3, 0, 0]), (b"1 1:2 3:4", [2, 0, 4]), (b"1", [0, 0, 0])]
)
def test_unambiguous_index_base_is_inferred(text, expected):
    assert load_bytes(text, n_features=3)[0].toarray().tolist() == [expected]
