"""The advice and the output formats of a report."""

import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.sparse import csr_array

from swiftmargin import check_growth


@pytest.fixture
def data():
    X = np.random.default_rng(0).normal(size=(200, 6))
    return X, np.where(X[:, 0] > 0, 1, -1)


def index_advice(report):
    return {advice.kind: advice for advice in report.advice}


def test_clean_data_give_no_data_advice(data):
    advice = index_advice(check_growth(*data))
    assert advice.keys() == {"estimator", "sgd", "accelerated_sgd"}
    assert "AcceleratedPerceptron" in advice["estimator"].text


def test_advice_lists_rows_and_columns(data):
    X, y = data
    X[:, 4] *= 1e-5
    X[17] *= 100
    X[[30, 31]], y[[30, 31]] = 0, 1
    X[150], y[150] = X[3], -y[3]
    X[151], y[151] = X[5], y[5]

    advice = index_advice(check_growth(X, y))

    assert list(advice) == ["estimator", "conflicts", "column_scales", "long_rows", "empty_rows"]
    assert advice["conflicts"].rows == (3, 150)
    assert advice["column_scales"].columns == (4,)
    assert advice["long_rows"].rows == (17,)
    assert advice["empty_rows"].rows == (30, 31)


def test_large_mean_is_reported(data):
    X, y = data
    X[:, 2] += 500
    assert index_advice(check_growth(X, y))["column_means"].columns == (2,)


def test_conflicting_near_duplicates_are_reported():
    X, y = np.random.default_rng(0).normal(size=(60, 100)), np.tile([1, -1], 30)
    X[41] = X[10] + 1e-3
    report = check_growth(X, y)
    assert report.interpolates is True
    assert set(index_advice(report)["critical_rows"].rows) == {10, 41}


def test_duplicates_ignore_entry_order_and_explicit_zeros():
    values, columns = [1.0, 2.0, 2.0, -0.0, 1.0, 2.0, 1.0], [0, 2, 2, 1, 0, 0, 2]
    report = check_growth(csr_array((values, columns, [0, 2, 5, 7])), [0, 1, 1])
    assert [group.tolist() for group in report.problems[0].conflicts] == [[0, 1]]


def test_html_escapes_names_and_labels(data):
    X, _ = data
    X[:, 0] *= 1e6
    frame = pd.DataFrame(X, columns=["<script>a & b</script>", *"bcdef"])
    page = check_growth(frame, np.resize(["<b>", "</table>", "c"], 200))._repr_html_()
    root = ElementTree.fromstring(page)
    assert {node.tag for node in root.iter()} == {"div", "p", "table", "tr", "th", "td", "ol", "li"}
    assert all(text in "".join(root.itertext()) for text in ("<script>a & b</script>", "</table>"))


def test_text_has_one_line_per_class(data):
    lines = str(check_growth(data[0], np.resize(["ant", "bee", "cow\nboy"], 200))).splitlines()
    assert [line.split()[:2] for line in lines if line.startswith("'")] == [
        ["'ant'", "no"],
        ["'bee'", "no"],
        ["'cow\\nboy'", "no"],
    ]


def test_printed_bounds_are_rounded_outwards(data):
    report = check_growth(*data)
    _, lower, _, upper = next(ln for ln in str(report).splitlines() if ln[:6] == "margin").split()
    assert 0.999 * report.margin.lower <= float(lower) <= report.margin.lower
    assert report.margin.upper <= float(upper) <= 1.001 * report.margin.upper


def test_to_dict_uses_none_for_infinity(data):
    X, y = data
    report = check_growth(X, y)
    assert report.to_dict()["margin"] == list(report.margin)
    assert check_growth(X[:, 1:], y).to_dict()["rho_weak"][1] is None


@pytest.mark.parametrize("labels", [[0, 1], ["$a_", "$\\b$", "c"]])
def test_plot_shows_bounds(data, labels):
    report = check_growth(data[0], np.resize(labels, 200))
    axes = report.plot(Figure().subplots())
    axes.figure.draw_without_rendering()
    assert axes.lines[0].get_ydata()[-1] == report.problems[-1].margin.upper


def test_check_does_not_import_scikit_learn():
    script = (
        "import sys, swiftmargin; print(swiftmargin.check_growth([[1], [2]], [0, 1]));"
        "sys.exit('sklearn' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)
