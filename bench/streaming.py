"""Compare partial_fit and ``train --stream`` with fit, Vowpal Wabbit and SGDClassifier.

Each peer's learning rate is the best of a grid on the held-out rows themselves, which favors it.
Those scores do not depend on the machine, so they are cached.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from scipy.special import expit
from sklearn.datasets import dump_svmlight_file
from sklearn.linear_model import SGDClassifier
from sklearn.metrics import log_loss

from bench.generated import LabeledData, Matrix
from bench.tables import print_header, print_row
from bench.timing import time_alternately
from bench.workloads import Source
from swiftmargin import AcceleratedPerceptron, LinearClassifier

COLUMN_BITS = 22
CLICK_ROWS = 1_250_000
BATCH_SIZES = (100, 2000, 200_000)
# By data set and variant: the loss, C, and whether the score is accuracy rather than log loss.
TASKS = {
    "imdb": ("squared_hinge", 1.0, True),
    "imdb:logistic": ("logistic", 10.0, True),
    "news20": ("squared_hinge", 1.0, True),
    "clicks": ("logistic", 0.1, False),
    "protein": ("logistic", 1.0, False),
    "covtype": ("logistic", 1.0, False),
}
STREAM_COMMAND = ("train", "--stream", "--loss", "logistic", "-c", "0.1", "--json")
MEMORY_SCRIPT = """import sys
from bench.memory import read_peak_resident_bytes
from swiftmargin._cli import main
main(sys.argv[1:])
print(read_peak_resident_bytes())"""
run_command = partial(subprocess.run, check=True, capture_output=True, text=True)


@cache
def make_clicks(n_rows: int, drift: float = 0.0) -> LabeledData:
    """Return 24 hashed fields with Zipf-distributed values, and about 7% clicks.

    The true weights rotate by ``drift`` radians from the first row to the last.
    """
    rng = np.random.default_rng(0)
    sizes = np.geomspace(4, 2e6, 24)
    values = (sizes ** rng.random((n_rows, len(sizes)), np.float32)).astype(np.uint64)
    keys = values * np.uint64(len(sizes)) + np.arange(len(sizes), dtype=np.uint64)
    hashes = keys * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - COLUMN_BITS)
    columns = np.sort(hashes.astype(np.int32))
    offsets = np.arange(0, columns.size + 1, len(sizes), dtype=np.int32)
    X = csr_matrix((np.ones(columns.size), columns.ravel(), offsets), (n_rows, 2**COLUMN_BITS))
    X.sum_duplicates()
    scores = X @ rng.normal(scale=0.3, size=(X.shape[1], 2))
    scores -= scores.mean(axis=0)
    angles = np.linspace(0, drift, n_rows)
    log_odds = np.cos(angles) * scores[:, 0] + np.sin(angles) * scores[:, 1] - 3.4
    return X, (rng.random(n_rows) < expit(log_odds)).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Task:
    """Shuffled rows, of which the last fifth are held out."""

    name: str
    X: Matrix
    y: NDArray[Any]
    loss: str
    C: float
    uses_accuracy: bool

    @classmethod
    def load(cls, name: str, source: Source, click_rows: int) -> Task:
        if name == "clicks":
            return cls(f"clicks-{click_rows}", *make_clicks(click_rows), *TASKS[name])
        dataset = name.partition(":")[0]
        X, y = source.load(dataset)
        order = np.random.default_rng(0).permutation(len(y))
        return cls(source.get_label(dataset), X[order], y[order], *TASKS[name])

    @property
    def n_training(self) -> int:
        return len(self.y) * 4 // 5

    def compute_score(self, scores: NDArray[Any]) -> float:
        """Score one-vs-rest log-odds of the held-out rows."""
        y, scores = self.y[self.n_training :], np.clip(np.nan_to_num(scores), -30, 30)
        scores = np.c_[-scores, scores] if scores.size == len(y) else scores
        if self.uses_accuracy:
            return 100 * float(np.mean(scores.argmax(axis=1) == y))
        probabilities = expit(scores)
        return float(log_loss(y, probabilities / probabilities.sum(axis=1, keepdims=True)))

    def score_model(self, model: Any) -> float:
        return self.compute_score(model.decision_function(self.X[self.n_training :]))

    def tune_rate(self, score_rate: Callable[[float], float], rate: float) -> float:
        """Return the best score over factors of 3 from ``rate``, at a rate that is not an end."""
        sign = -1 if self.uses_accuracy else 1
        scores = {step: sign * score_rate(rate * 3.0**step) for step in (-1, 0, 1)}
        while abs(best := min(scores, key=scores.__getitem__)) < 20 and (
            steps := {best - 1, best + 1} - scores.keys()
        ):
            scores |= {step: sign * score_rate(rate * 3.0**step) for step in steps}
        return sign * scores[best]


def split_batches(X: Matrix, y: NDArray[Any], size: int) -> Iterator[LabeledData]:
    return ((X[start : start + size], y[start : start + size]) for start in range(0, len(y), size))


def write_text_files(task: Task, directory: Path) -> tuple[Path, Path, Path]:
    """Return the training rows as svmlight and for Vowpal Wabbit, and its held-out rows."""
    paths = [directory / f"stream-{task.name}.{suffix}" for suffix in ("svm", "vw", "test.vw")]
    if not paths[-1].exists():
        directory.mkdir(parents=True, exist_ok=True)
        labels = 2 * task.y - 1 if task.y.max() == 1 else task.y + 1
        temporary_path = paths[-1].with_suffix(".partial")
        for rows, path in (
            (np.s_[task.n_training :], temporary_path),
            (np.s_[: task.n_training], paths[1]),
        ):
            dump_svmlight_file(task.X[rows], labels[rows], str(paths[0]))
            with paths[0].open("rb") as lines, path.open("wb") as file:
                # Vowpal Wabbit uses an integer name as the index, and implies the value 1.
                file.writelines(
                    line.replace(b" ", b" | ", 1).replace(b":1 ", b" ") for line in lines
                )
        temporary_path.replace(paths[-1])
    return paths[0], paths[1], paths[2]


def build_vowpal_wabbit_command(python: str, *arguments: object) -> list[str]:
    return [python, "-m", "vowpalwabbit", "--quiet", *map(str, arguments)]


def tune_vowpal_wabbit(task: Task, python: str, cache_directory: Path) -> float:
    _, train_path, test_path = write_text_files(task, cache_directory)
    classes = ["--oaa", task.y.max() + 1] if task.y.max() > 1 else []
    bits = max(18, task.X.shape[1].bit_length() - (task.X.shape[1] == 2**COLUMN_BITS))
    with tempfile.TemporaryDirectory() as directory:
        model, output = Path(directory, "model"), Path(directory, "scores")
        command = partial(build_vowpal_wabbit_command, python, "--loss_function", "logistic")

        def score_rate(rate: float) -> float:
            run_command(command("-d", train_path, "-b", bits, "-l", rate, "-f", model, *classes))
            run_command(command("-d", test_path, "-t", "-i", model, "-r", output))
            scores = np.loadtxt(output, converters=lambda text: text.rpartition(":")[2])
            return task.compute_score(scores)

        return task.tune_rate(score_rate, 0.5)


def tune_sgd(task: Task) -> float:
    """Tune a constant rate, with and without averaging, and the default schedule's ``alpha``."""
    X, y = task.X[: task.n_training], task.y[: task.n_training]
    rate = len(y) / np.square(X.data if isinstance(X, csr_matrix) else X).sum()

    def score_options(**options: Any) -> float:
        model = SGDClassifier("log_loss", random_state=0, n_jobs=-1, **options)
        return task.score_model(model.partial_fit(X, y, classes=np.unique(y)))

    constant = partial(score_options, learning_rate="constant", alpha=1 / (task.C * len(y)))
    scores = [
        task.tune_rate(lambda eta0: constant(eta0=eta0), rate),
        task.tune_rate(lambda eta0: constant(eta0=eta0, average=True), rate),
        task.tune_rate(lambda alpha: score_options(alpha=alpha), 1 / (rate * len(y))),
    ]
    return max(scores) if task.uses_accuracy else min(scores)


def measure_accuracy(arguments: argparse.Namespace, source: Source) -> None:
    sizes = [f"Batches of {size:,}" for size in BATCH_SIZES]
    print_header("Held-out score", "Batch fit", *sizes, "Vowpal Wabbit", "SGDClassifier")
    for name in arguments.tasks:
        task = Task.load(name, source, arguments.click_rows)
        X, y = task.X[: task.n_training], task.y[: task.n_training]
        create_model = partial(LinearClassifier, task.loss, C=task.C)
        scores = [task.score_model(create_model().fit(X, y))]
        for size in BATCH_SIZES:
            model, classes = create_model(), np.unique(y)
            for batch in split_batches(X, y, size):
                model.partial_fit(*batch, classes=classes)
            scores.append(task.score_model(model))
        peers = {"sgd": partial(tune_sgd, task)}
        if arguments.vw_python:
            peers["vw"] = partial(tune_vowpal_wabbit, task, arguments.vw_python, source.cache)
        for peer in ("vw", "sgd"):
            path = source.cache / f"stream-{task.name}-{peer}.json"
            if not path.exists() and peer in peers:
                source.cache.mkdir(parents=True, exist_ok=True)
                path.write_text(json.dumps(peers[peer]()))
            scores.append(json.loads(path.read_text()) if path.exists() else np.nan)
        metric, style = ("accuracy, %", ".2f") if task.uses_accuracy else ("log loss", ".5f")
        print_row(
            f"{task.name}, {task.loss}, C = {task.C:g}: {metric}",
            *(format(score, style) for score in scores),
        )


def measure_calls(arguments: argparse.Namespace, source: Source) -> None:
    """Time whole streams, so that the expensive first batches count."""
    print_header(f"ms per call, 2^{COLUMN_BITS} columns", "Logistic", "Perceptron", "SGDClassifier")
    X, y = make_clicks(arguments.click_rows)

    def fit_batches(create_model: Callable[[], Any], batches: Sequence[LabeledData]) -> None:
        model = create_model()
        for batch in batches:
            model.partial_fit(*batch, classes=[0, 1])

    models = {
        "logistic": partial(LinearClassifier, "logistic", C=0.1),
        "perceptron": AcceleratedPerceptron,
        "sgd": partial(SGDClassifier, "log_loss"),
    }
    for size, count in ((100, 200), (10_000, 100)):
        batches = list(itertools.islice(split_batches(X, y, size), count))
        calls = {name: partial(fit_batches, model, batches) for name, model in models.items()}
        timings = time_alternately(calls, repeats=arguments.repeats).values()
        cells = (f"{1000 * timing.seconds / len(batches):.2f}" for timing in timings)
        print_row(f"{len(batches)} batches of {size:,}", *cells)


def measure_command(arguments: argparse.Namespace, source: Source) -> None:
    task = Task.load("clicks", source, arguments.click_rows)
    text_path, vw_path, _ = write_text_files(task, source.cache)
    print_header(f"{task.n_training:,} rows, from text to a saved model", "Seconds", "Model, MB")
    with tempfile.TemporaryDirectory() as directory:
        paths = {name: Path(directory, name) for name in ("swiftmargin", "Vowpal Wabbit")}
        ours = [sys.executable, "-m", "swiftmargin", *STREAM_COMMAND, text_path]
        commands = {"swiftmargin": [*ours, paths["swiftmargin"]]}
        if arguments.vw_python:
            flags = "--loss_function", "logistic", "-b", COLUMN_BITS, "-f", paths["Vowpal Wabbit"]
            commands["Vowpal Wabbit"] = build_vowpal_wabbit_command(
                arguments.vw_python, "-d", vw_path, *flags
            )
        calls = {name: partial(run_command, command) for name, command in commands.items()}
        for name, timing in time_alternately(calls, repeats=arguments.repeats).items():
            print_row(name, f"{timing.seconds:.2f}", f"{paths[name].stat().st_size / 1e6:.1f}")


def measure_length(arguments: argparse.Namespace, source: Source) -> None:
    """Pipe the same file once and ten times."""
    task = Task.load("clicks", source, arguments.click_rows)
    text_path, _, _ = write_text_files(task, source.cache)
    print_header("Rows from a pipe", "Peak memory, MB", "µs per row")
    for count in (1, 10):
        with (
            tempfile.TemporaryDirectory() as directory,
            subprocess.Popen(["cat", *[text_path] * count], stdout=subprocess.PIPE) as pipe,
        ):
            command = [sys.executable, "-c", MEMORY_SCRIPT, *STREAM_COMMAND, "-", f"{directory}/m"]
            summary, peak_bytes = run_command(command, stdin=pipe.stdout).stdout.splitlines()
        rows, seconds = (json.loads(summary)[key] for key in ("n_samples", "seconds"))
        print_row(f"{rows:,}", f"{int(peak_bytes) / 1e6:.0f}", f"{1e6 * seconds / rows:.2f}")


def measure_drift(arguments: argparse.Namespace, source: Source) -> None:
    """Score each of the last 20 of 40 batches before training on it."""
    print_header("Drifting clicks", "Log loss on the next batch")
    X, y = make_clicks(arguments.click_rows // 3, drift=2.0)
    batches = list(split_batches(X, y, -(-len(y) // 40)))
    for factor in (1.0, 0.9, 0.8, 0.5, None):
        model, losses = LinearClassifier("logistic", C=0.1, forgetting_factor=factor or 1.0), []
        for index, (batch, (X_next, y_next)) in enumerate(itertools.pairwise(batches), 1):
            if factor:
                model.partial_fit(*batch, classes=[0, 1])
            if index >= 20:
                model = model if factor else model.fit(*batch)
                losses.append(log_loss(y_next, model.predict_proba(X_next), labels=[0, 1]))
        name = f"`forgetting_factor={factor}`" if factor else "The last batch alone"
        print_row(name, f"{np.mean(losses):.5f}")


SECTIONS = {
    "accuracy": measure_accuracy,
    "calls": measure_calls,
    "command": measure_command,
    "drift": measure_drift,
    "length": measure_length,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Source.add_arguments(parser)
    parser.add_argument("--vw-python", metavar="PATH", help="a Python that has vowpalwabbit")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--click-rows", type=int, default=CLICK_ROWS)
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    for section in arguments.sections:
        SECTIONS[section](arguments, Source.from_arguments(arguments))


if __name__ == "__main__":
    main()
