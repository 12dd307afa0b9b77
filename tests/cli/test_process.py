"""The command as a process: pipes, terminals, signals, resource limits and overwriting."""

import gzip
import json
import os
import resource
import signal
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path

import pytest

import swiftmargin
from tests.cli.sample_data import COMMAND, write_classification_data


@pytest.fixture(autouse=True)
def set_child_python_path(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(swiftmargin.__file__).parents[1]))


def run_process(line, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 60} | options
    return subprocess.run([*COMMAND, *line.split()], **options)


def read_directory():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def test_commands_do_not_import_sklearn():
    write_classification_data("data")
    lines = [
        "train --search --probability data",
        "train --perceptron data",
        "predict data data.model out",
        "check data",
        "convert data store",
    ]
    script = (
        "import sys; from swiftmargin._cli import main\n"
        f"assert not any(main(line.split()) for line in {lines}) and 'sklearn' not in sys.modules"
    )
    process = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_pipes(command):
    write_classification_data("data")
    trained = run_process("train --json - -", input=gzip.compress(Path("data").read_bytes()))
    assert json.loads(trained.stderr)["n_samples"] == 150
    command("train data model")
    predicted = run_process("predict data - -", input=trained.stdout)
    assert predicted.stdout.decode() == command("predict data model")
    assert predicted.stderr.startswith(b"Accuracy = ")


def test_dev_stdout_appends(command):
    write_classification_data("data")
    command("train data model")
    Path("log").write_text("earlier\n")
    with Path("log").open("ab") as log:
        run_process("predict data model /dev/stdout", stdout=log)
    assert Path("log").read_text() == "earlier\n" + command("predict data model")


def test_broken_pipe_is_silent(command):
    write_classification_data("data")
    command("train data model")
    reader, writer = os.pipe()
    os.close(reader)
    process = run_process("predict data model", stdout=writer)
    os.close(writer)
    assert (process.returncode, process.stderr) == (141, b"")


def test_progress_bars_on_terminal():
    write_classification_data("data")
    master, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    assert run_process("train data model", stderr=terminal).returncode == 0
    os.close(terminal)
    output = b""
    with suppress(OSError):  # Linux reports the closed terminal as EIO.
        while data := os.read(master, 4096):
            output += data
    os.close(master)
    assert b"reading" in output
    assert b"gap" in output


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signal_keeps_existing_model(command, number):
    write_classification_data("data")
    command("train data model")
    original = read_directory()
    with subprocess.Popen(
        [*COMMAND, "train", "-", "model"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        while read_directory() == original and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(number)
        assert process.wait(30) == 128 + number
        assert b"Traceback" not in process.stderr.read()
    assert read_directory() == original


@pytest.mark.parametrize("line", ["train data model", "convert data store", "predict data model o"])
def test_full_disk_keeps_existing_files(command, line):
    write_classification_data("data")
    command("train data model")
    original = read_directory()
    process = run_process(
        line, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))
    )
    assert process.returncode == 1
    assert process.stderr.decode() == f"swiftmargin: error: {line.split()[-1]}: File too large\n"
    assert read_directory() == original


def test_output_never_overwrites_data(command):
    write_classification_data("data")
    Path("other.gz").write_bytes(gzip.compress(Path("data").read_bytes()))
    command("train data model")
    command("convert data store")
    Path("soft").symlink_to("data")
    Path("hard").hardlink_to("model")
    original = read_directory()
    for line in ("train data ./data", "convert data soft", "predict data model hard"):
        assert "is also an input" in command.run_failing(line)
    for line in ("train data other.gz", "train data store", "predict store model data"):
        assert "holds data" in command.run_failing(line)
    with Path("data").open("rb") as source, Path("data").open("ab") as target:
        assert b"is also an input" in run_process("train - data", stdin=source).stderr
        assert b"is also an input" in run_process("predict data model", stdout=target).stderr
    assert read_directory() == original


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "data is empty"),
        ("1 1:1\n-1 1:1 3", "data, line 2, column 8: '3'"),
        ("1 4294967297:1\n", "data, line 1, column 3"),
        ("1 1:1\n1 2:1\n", "data has only one class"),
        ("1 1:1\n2:1\n-1 1:2\n", "data: Row 2 of 3 has no label"),
        ("1,2,3\n4,5,6\n", "data looks like a CSV file"),
    ],
)
@pytest.mark.parametrize("name", ["train", "check"])
def test_invalid_data(command, name, text, message):
    Path("data").write_text(text)
    assert message in command.run_failing(f"{name} data")
    assert list(read_directory()) == ["data"]


def test_late_parse_error_leaves_no_output(command):
    write_classification_data("data")
    command("train data model")
    Path("data").write_text("1 1:1\n" * 1_500_000 + "1 1:x\n")
    assert "line 1500001" in command.run_failing("predict data model out")
    assert sorted(read_directory()) == ["data", "model"]


def generate_classes(count):
    return "".join(f"{label} 1:1\n" for label in range(count))


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan maps terabytes")
@pytest.mark.parametrize(
    ("line", "make_text", "message"),
    [
        ("train file", lambda: "1 2000000000:1\n-1 1:1\n", "add --n-features 2000000000"),
        ("check file", lambda: "2 300000000 2\n1 1:1\n-1 2:1\n", "add --n-features 300000000"),
        ("train file", lambda: generate_classes(900) + "1 1000000:1", "900 x 1,000,000 weights"),
        ("train file", lambda: generate_classes(90_000), "90,000 distinct labels"),
        ("train file", lambda: generate_classes(10**6), "1,000,000 classes, beyond the limit"),
        (
            "predict - file",
            lambda: "solver_type L2R_LR\nnr_class 2\nlabel 1 2\nnr_feature 2000000000\nbias 1\nw\n",
            "truncated",
        ),
    ],
)
def test_oversized_model_is_rejected(monkeypatch, line, make_text, message):
    def limit_resources():
        resource.setrlimit(resource.RLIMIT_DATA, (2**29, 2**29))
        resource.setrlimit(resource.RLIMIT_CPU, (5, 5))

    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # Each thread's stack and buffers count too.
    Path("file").write_text(make_text())
    process = run_process(line, preexec_fn=limit_resources, stdin=subprocess.DEVNULL)
    assert process.returncode == 1
    assert message in process.stderr.decode()


def test_predict_drops_large_index(command):
    Path("data").write_text("1 1:1\n-1 1:-1\n")
    command("train data model")
    Path("data").write_text("1 1:1 2147483647:-9\n")
    summary = command.run_json("predict data model out")
    assert (summary["accuracy"], summary["n_unknown_entries"]) == (1, 1)
    assert "Ignored 1 entry" in command("predict data model out")


@pytest.mark.parametrize("format", ["swiftmargin", "liblinear"])
def test_only_train_replaces_model(command, format):
    write_classification_data("train", (1, 2))
    command("train train model")
    for _ in range(2):
        command(f"train train other --format {format} --loss logistic --probability")
    original = Path("other").read_bytes()

    assert "other holds a model" in command.run_failing("predict train model other")
    assert "other holds a model" in command.run_failing("convert train other")
    assert Path("other").read_bytes() == original


@pytest.mark.parametrize("line", ["train data", "train --perceptron data", "check data"])
def test_huge_value_location(command, line):
    Path("data").write_text("1 1:1 5:1e30\n-1 2:1\n")
    error = command.run_failing(line)
    assert "1e+30 at row 0, column 4" in error
    assert "count from 0" in error
