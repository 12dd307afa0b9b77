"""``train --stream`` and ``--resume``."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss

import swiftmargin
from swiftmargin import LinearClassifier, load_model, load_svmlight, save_model
from swiftmargin._cli import train_stream
from tests.cli.sample_data import (
    COMMAND,
    write_classification_data,
    write_regression_data,
    write_rows,
)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(train_stream, "BLOCK_BYTES", 1000)


@pytest.mark.parametrize("data", ["data", "store"])
def test_stream_equals_partial_fit(command, data):
    X, y = write_classification_data("data")
    command("convert data store")
    flags = "--loss logistic -c 2 --batch-size 50 --forgetting-factor 0.9 --tol 1e-12"
    summary = command.run_json(f"train --stream {flags} {data} model")
    model = load_model("model")
    expected, losses = LinearClassifier(**model.get_params()), [np.log(2)]
    for rows in np.split(np.arange(150), 3):
        if rows[0]:
            losses.append(log_loss(y[rows], expected.predict_proba(X[rows])))
        expected.partial_fit(X[rows], y[rows], classes=[-1, 1])
    assert (model.C, model.forgetting_factor, model.n_samples_seen_) == (2, 0.9, 150)
    assert_allclose(model.coef_, expected.coef_, atol=1e-6)
    # Forgetting shrinks the weights slightly before a batch is scored.
    assert summary["progressive_loss"] == pytest.approx(np.mean(losses), rel=0.02)


def test_resume_equals_one_stream(command):
    write_classification_data("first", (3, 5, 8))
    write_classification_data("second", (3, 5, 8), seed=1)
    Path("both").write_text(Path("first").read_text() + Path("second").read_text())
    flags = "--stream --loss multinomial -c 3 --no-intercept --class-weight 5=2 --batch-size 50"
    command(f"train {flags} both expected")
    command(f"train {flags} first model")
    assert "progressive multinomial loss" in command(
        "train --resume model --batch-size 50 second model"
    )
    assert_array_equal(load_model("model").coef_, load_model("expected").coef_)
    assert load_model("model").n_samples_seen_ == 300


@pytest.mark.usefixtures("small_blocks")
def test_later_blocks_add_features_including_index_zero(command):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 6))
    X[:40, 0] = X[:20, 4] = X[:80, 5] = 0
    y = X @ np.arange(6) + rng.normal(size=120)
    write_rows("first", X[:80], y[:80], base=0)
    write_rows("second", X[80:], y[80:], base=0)
    command("train --stream --loss squared --tol 1e-12 first model")
    assert command.run_json("train --resume model second model")["index_base"] == 0
    assert_allclose(load_model("model").coef_, Ridge(alpha=0.5).fit(X, y).coef_, atol=1e-5)


@pytest.mark.parametrize("data", ["second", "--index-base 0 second", "store"])
def test_resume_adds_feature_zero(command, data):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120, 6))
    X[:80, 0] = X[80:, 5] = 0
    y = X @ np.arange(1, 7) + rng.normal(size=120)
    write_rows("first", X[:80], y[:80], base=0)
    write_rows("second", X[80:], y[80:], base=0)
    command("convert second store")
    command("train --stream --loss squared --tol 1e-12 first model")
    assert "line 1" in command.run_failing("train --resume model --index-base 1 second model")
    assert "feature 0 added" in command.run_failing(
        "train --resume model --n-features 5 second model"
    )
    summary = command.run_json(f"train --resume model {data} model")
    assert (summary["index_base"], summary["n_features"]) == (0, 6)
    assert "gains feature 0" in summary["warnings"][0]
    assert_allclose(load_model("model").coef_, Ridge(alpha=0.5).fit(X, y).coef_, atol=1e-5)
    command("convert first store")
    assert "again with --index-base 0" in command.run_failing("train --resume model store model")


def test_resume_adds_features_to_high_dimensional_model(command):
    Path("first").write_text("1 1:1\n-1 2000:1\n")
    Path("second").write_text("1 3000:1\n-1 2000:1\n")
    command("train --stream --forgetting-factor 0.5 first model")
    command("train --resume model second model")
    assert np.sign(load_model("model").coef_[0, [0, 1, 1999, 2999]]).tolist() == [1, 0, -1, 1]


def test_multilabel_stream(command):
    Path("data").write_text("2,7 1:1\n7 2:1\n 3:1\n2 4:1\n")
    command("train --stream -c 100 data model")
    predicted = load_model("model").predict(load_svmlight("data")[0])
    assert predicted.toarray().tolist() == [[1, 1], [0, 1], [0, 0], [1, 0]]


@pytest.mark.usefixtures("small_blocks")
def test_header_declares_late_labels(command):
    Path("data").write_text("201 2 4\n" + "0,1 0:1\n" * 200 + "3 1:1\n")
    command("train --stream -c 100 data model")
    assert load_model("model").predict(np.eye(2)).toarray().tolist() == [[1, 1, 0, 0], [0, 0, 0, 1]]


def test_resume_on_empty_label_sets(command):
    Path("first").write_text("2,7 1:1\n")
    Path("second").write_text(" 2:1\n")
    command("train --stream -c 100 first model")
    command("train --resume model second model")
    assert load_model("model").predict(np.eye(2)).toarray().tolist() == [[1, 1], [0, 0]]


@pytest.mark.usefixtures("small_blocks")
def test_late_label_set_advises_multilabel(command):
    Path("data").write_text("1 1:1\n2 2:1\n" * 150 + "1,2 1:1\n")
    assert "add --multilabel" in command.run_failing("train --stream data model")


def test_batch_of_zero_weight_is_skipped(command):
    Path("data").write_text("0 1:1\n1 1:1\n0 2:1\n2 2:1\n")
    Path("kept").write_text("1 1:1\n2 2:1\n")
    flags = "--stream --classes 0,1,2 --class-weight 0=0 --batch-size 1"
    command(f"train {flags} data model")
    command(f"train {flags} kept expected")
    assert_array_equal(load_model("model").coef_, load_model("expected").coef_)
    Path("data").write_text("0 1:1\n")
    assert "zero for every class" in command.run_failing(f"train {flags} data model")


def test_resume_learns_a_class_that_fit_lacked(command):
    X, y = np.tile(np.eye(3), (10, 1)), np.tile([0, 1, 2], 10)
    write_rows("data", X, y)
    fitted = LinearClassifier("logistic").fit(X, y, sample_weight=y > 0)
    save_model(fitted, "model", zero_based=False)
    command("train --resume model data model")
    assert load_model("model").predict(np.eye(3)).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("train_flags", "resume_flags", "message"),
    [
        ("--standardize", "", "model was trained with --standardize"),
        ("--loss hinge", "", "model was trained with --loss hinge"),
        ("--stream", "--search", "--search cannot be combined with --resume"),
        ("--stream", "--multilabel", "--multilabel does not apply to model"),
    ],
)
def test_resume_rejects_incompatible_model(command, train_flags, resume_flags, message):
    write_classification_data("data")
    command(f"train {train_flags} data model")
    assert message in command.run_failing(f"train --resume model {resume_flags} data model")


def test_inspect_reports_the_gap_scope(command):
    write_classification_data("data")
    command("train --stream data model")
    assert "last batch" in command("inspect model")
    assert command.run_json("inspect model")["scope"] == "last_batch"


def test_resume_from_a_search_preserves_the_model(command):
    X, y = write_classification_data("data")
    command("train --Cs 0.25,0.5 data model")
    expected = load_model("model")
    write_rows("batch", X[:3], -y[:3])
    assert command.run_json("train --resume model batch model")["warnings"] == []
    assert load_model("model").C == expected.C_
    assert (load_model("model").predict(X) == expected.predict(X)).mean() > 0.9


def test_resume_from_liblinear_format_warns(command):
    write_classification_data("data")
    command("train --format liblinear data model")
    assert "no streaming state" in command.run("train --resume model data model").err


def test_resume_needs_the_index_base(command):
    X, y = write_classification_data("data")
    save_model(LinearClassifier(warm_start=True).fit(np.c_[X, X], y), "model")
    assert "Add --index-base" in command.run_failing("train --resume model data model")
    assert command.run_json("train --resume model --index-base 1 data model")["warnings"] == []


@pytest.mark.usefixtures("small_blocks")
@pytest.mark.parametrize(
    ("last_line", "message"),
    [
        ("4 1:1", "unknown label 4.0 at row 150"),
        (" 1:1", "0 labels at row 150"),
        ("1,-1 1:1", "2 labels at row 150. The model takes one label"),
        ("1 1:", "data, line 151"),
        ("1 2000000000:1", "add --n-features"),
    ],
)
def test_late_error_preserves_the_model(command, last_line, message):
    write_classification_data("data")
    command("train --stream data model")
    expected = Path("model").read_bytes()
    Path("data").write_text(Path("data").read_text() + last_line + "\n")
    assert message in command.run_failing("train --resume model data model")
    assert Path("model").read_bytes() == expected


@pytest.mark.usefixtures("small_blocks")
def test_rows_sorted_by_class_require_classes_flag(command):
    X, y = write_classification_data("data")
    write_rows("data", X[np.argsort(y)], np.sort(y))
    assert "--classes" in command.run_failing("train --stream data model")
    assert command.run_json("train --stream --classes=-1,1 data model")["classes"] == [-1, 1]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--batch-size 5", "--batch-size needs --stream"),
        ("--stream --loss hinge", "--loss hinge cannot be combined with --stream"),
        ("--stream -s 3", "-s 3 cannot be combined with --stream"),
        ("--stream -s 6", "-s 6 cannot be combined with --stream"),
        ("--stream --l1-ratio 0.5", "--l1-ratio 0.5 cannot be combined with --stream"),
        ("--stream --standardize", "--standardize cannot be combined"),
        ("--stream --search", "--search cannot be combined"),
        ("--stream --format liblinear", "cannot store the state"),
        ("--stream --loss squared --classes 1,2", "--classes does not apply"),
        ("--stream", "For regression, use --loss squared"),
    ],
)
def test_invalid_flags(command, flags, message):
    write_regression_data("data")
    assert message in command.run_failing(f"train {flags} data model")


def test_error_exits_while_the_pipe_is_open():
    # The first block has one class, and the parser's thread then waits for more input.
    environment = os.environ | {"PYTHONPATH": str(Path(swiftmargin.__file__).parents[1])}
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    line = b"1 1:1" + b" " * 1018 + b"\n"
    command = [*COMMAND, "train", "--stream", "-", "model"]
    with subprocess.Popen(command, env=environment, **pipes) as process:
        process.stdin.write(line * (train_stream.BLOCK_BYTES // len(line) + 1))
        assert process.wait(timeout=60) == 1
        assert process.stderr.read().count(b"\n") == 1
