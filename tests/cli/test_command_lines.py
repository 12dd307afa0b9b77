"""The same command lines through swiftmargin and LIBLINEAR: every solver and flag of 2.50.

Debian's programs are version 2.3, so newer flags go through the Python package of 2.50.
"""

import io
import re
import shutil
import subprocess
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

from swiftmargin import load_model
from tests.cli.conftest import CommandResult
from tests.cli.sample_data import write_classification_data, write_rows

pytestmark = pytest.mark.skipif(not shutil.which("liblinear-train"), reason="no liblinear-tools")
ROW_COUNT = 40
RESULT_LINE = re.compile(
    r"(?:Cross Validation|Best C|Accuracy|Mean squared error =|Squared corr).*"
)
NUMBER = re.compile(r"-?\d[\d.]*(?:e[-+]?\d+)?")
NEWER_FLAGS = re.compile(r"-s 21|-n |-R|-m ")
CLASSIFIER_SOLVERS, REGRESSOR_SOLVERS = range(8), (11, 12, 13)

# The data, the flags of train, and the flags of predict.
TRAINING_LINES = [
    *[
        (data, f"-s {solver} {flags}", "")
        for data in ("binary", "multiclass")
        for solver in CLASSIFIER_SOLVERS
        for flags in ("", "-c 0.1 -B 2 -w-1 5 -w1 0.5")
    ],
    *[
        ("real", f"-s {solver} {flags}", "")
        for solver in REGRESSOR_SOLVERS
        for flags in ("-c 0.1", "-c 0.1 -p 0.5 -B 1")
    ],
    *[("binary", f"-s {solver} -B 1 -R", "") for solver in (0, 2, 5, 6)],
    ("real", "-s 11 -B 1 -R", ""),
    ("one class", "-s 21", ""),
    ("one class", "-s 21 -n 0.23 -c 4 -B -1", ""),
    *[(data, f"-s {s}", "-b 1") for data in ("binary", "multiclass") for s in (0, 6, 7)],
    ("binary", "-s 0", "-b 0 -q"),
    ("binary", "-s 2", "-b 1"),
    ("real", "-s 11", "-b 1"),
    ("binary", "-B 1", ""),
    ("binary", "-s 2 -B -1 -q", ""),
    *[("binary", f"-s {solver} -c 0.1 -m 2", "") for solver in (0, 1, 2, 3, 5, 6)],
    ("real", "-s 11 -m 2", ""),
    ("binary", "-s 2 -p 0.5", ""),
    ("binary", "-s 2 -n 0.2", ""),
    ("binary", "-s 2 -w8 2", ""),
    ("binary", "-s 2 -w1 2 -w1 3", ""),
    ("binary", "-s 1 -c 5 -s 0 -c 2", ""),
    ("multiclass", "-s 2 -w1 0", ""),
    ("real", "-s 11 -w1 2", ""),
]
# Leave-one-out, because the two programs shuffle their folds differently.
VALIDATION_LINES = [
    *[("binary", f"-s {solver} -c 0.1 -v {ROW_COUNT}") for solver in CLASSIFIER_SOLVERS],
    *[("real", f"-s {solver} -c 0.1 -B 1 -v {ROW_COUNT}") for solver in REGRESSOR_SOLVERS],
    ("binary", f"-s 2 -w1 0.1 -v {ROW_COUNT}"),
    ("multiclass", f"-s 2 -q -v {ROW_COUNT + 1}"),
    ("binary", f"-s 0 -C -c 1024 -v {ROW_COUNT}"),
    ("binary", f"-s 2 -C -c 1024 -v {ROW_COUNT}"),
    ("binary", f"-C -B 1 -c 1024 -v {ROW_COUNT}"),
    ("real", f"-s 11 -C -B 1 -c {2**20} -p 1.5 -v {ROW_COUNT}"),
]
INVALID_LINES = [
    *("-s 8", "-s -1", "-c 0", "-c -1", "-e 0", "-e -1", "-s 11 -p -1", "-v 1", "-x 1"),
    *("-s 2 -R", "-s 2 -B 2 -R", "-s 21 -B 1", "-s 21 -C"),
]


def write_data(name, kind, seed=0):
    if kind == "real":
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(ROW_COUNT, 5))
        write_rows(name, X, X @ np.arange(5) + 3 + rng.normal(size=ROW_COUNT))
    elif kind == "one class":
        X = np.random.default_rng(seed).normal(1, 1, size=(ROW_COUNT - 1, 5))
        write_rows(name, X / 10, [1] * len(X))
    else:
        classes = (-1, 1) if kind == "binary" else (3, -1, 1)
        write_classification_data(name, classes, seed=seed, n_rows=ROW_COUNT)


def run_program(line):
    process = subprocess.run(f"liblinear-{line}".split(), capture_output=True, text=True)
    return CommandResult(process.returncode, process.stdout, process.stderr)


def run_liblinear_train(flags, model_name):
    if not NEWER_FLAGS.search(flags):
        return run_program(f"train {flags} train {model_name}")
    package = pytest.importorskip("liblinear.liblinearutil")
    try:
        package.save_model(model_name, package.train(*package.svm_read_problem("train"), flags))
    except ValueError as error:
        return CommandResult(1, "", str(error))
    return CommandResult(0, "", "")


def run_liblinear_predict(flags, model_name, output_name):
    if "ONECLASS_SVM" not in Path(model_name).read_text():
        return run_program(f"predict {flags} test {model_name} {output_name}")
    package = pytest.importorskip("liblinear.liblinearutil")
    y, X = package.svm_read_problem("test")
    lines = io.StringIO()
    with redirect_stdout(lines):
        labels, *_ = package.predict(y, X, package.load_model(model_name), flags)
    np.savetxt(output_name, labels, "%g")
    return CommandResult(0, lines.getvalue().replace(" (classification)", ""), "")


def assert_same_text(actual, expected, **tolerances):
    """The words must be equal, and the numbers close."""
    assert NUMBER.sub("#", actual) == NUMBER.sub("#", expected)
    numbers = [list(map(float, NUMBER.findall(text))) for text in (actual, expected)]
    assert_allclose(*numbers, **tolerances)


def assert_same_result(ours, theirs):
    assert ours.status == theirs.status, (ours.err, theirs.err)
    lines = ["\n".join(RESULT_LINE.findall(result.out)) for result in (ours, theirs)]
    assert_same_text(*lines, rtol=2e-3)


def assert_same_model_file(our_name, their_name):
    ours, theirs = (Path(name).read_text().split("\nw\n") for name in (our_name, their_name))
    assert ours[0].split("\nrho")[0] == theirs[0].split("\nrho")[0]
    # LIBLINEAR's dual solvers end at 1,000 passes, short of their tolerance.
    assert_same_text("\n".join(ours), "\n".join(theirs), atol=5e-3)


@pytest.mark.parametrize(("data", "train_flags", "predict_flags"), TRAINING_LINES)
def test_train_and_predict(command, data, train_flags, predict_flags):
    write_data("train", data)
    write_data("test", data, seed=1)
    theirs = run_liblinear_train(f"-e 1e-7 {train_flags}", "their.model")
    ours = command.run(f"train -e 1e-7 {train_flags} --format liblinear train our.model")
    assert theirs.status == 0
    assert_same_result(ours, theirs)
    assert_same_model_file("our.model", "their.model")

    theirs = run_liblinear_predict(predict_flags, "their.model", "their.out")
    assert_same_result(run_liblinear_predict(predict_flags, "our.model", "exported.out"), theirs)
    command(f"train -e 1e-7 {train_flags} train native.model")
    for name in ("native.model", "our.model", "their.model"):
        assert_same_result(command.run(f"predict {predict_flags} test {name} our.out"), theirs)
        if theirs.status == 0:
            assert_same_text(Path("our.out").read_text(), Path("their.out").read_text(), atol=0.02)


@pytest.mark.parametrize(("data", "flags"), VALIDATION_LINES)
def test_cross_validation(command, data, flags):
    write_data("train", data)
    theirs = run_program(f"train -e 1e-7 {flags} train")
    assert RESULT_LINE.search(theirs.out)
    assert_same_result(command.run(f"train -e 1e-7 {flags} train"), theirs)
    assert [path.name for path in Path().iterdir()] == ["train"]


@pytest.mark.parametrize("flags", INVALID_LINES)
def test_invalid_flags(command, flags):
    write_data("train", "binary")
    assert run_liblinear_train(flags, "model").status == 1
    command.run_failing(f"train {flags} train model")
    assert not Path("model").exists()


def test_default_model_name(command):
    Path("directory").mkdir()
    write_data("directory/train", "binary")
    run_program("train -s 2 -e 1e-7 directory/train")
    Path("train.model").rename("their.model")
    command("train -s 2 -e 1e-7 --format liblinear directory/train")
    assert_same_model_file("train.model", "their.model")


@pytest.mark.parametrize("solver", [0, 1, 2, 7])
@pytest.mark.parametrize("tolerance", [0.1, 0.01, 1e-3])
def test_tolerance_is_at_least_as_accurate(command, solver, tolerance):
    X, y = write_classification_data("train", (-1, 1, -1, -1, -1))
    run_program(f"train -s {solver} -e {tolerance} train their.model")
    command(f"train -s {solver} -e {tolerance} train our.model")

    def compute_objective(name):
        w = load_model(name).coef_[0]
        margins = y * (X @ w)
        losses = np.logaddexp(0, -margins) if solver in (0, 7) else np.maximum(1 - margins, 0) ** 2
        return w @ w / 2 + losses.sum()

    assert compute_objective("our.model") <= compute_objective("their.model") * (1 + 1e-12)
