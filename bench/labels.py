"""Measure pruned models, and one-vs-rest training on many labels.

LIBLINEAR and an earlier release are timed on a sample of labels, evenly spaced by frequency.
"""

import argparse
import ctypes
import itertools
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import train_test_split
lazy from liblinear.liblinearutil import problem, train

from bench.memory import read_peak_resident_bytes
from bench.objective import MAX_EXCESS
from bench.remote import RemoteObject
from bench.tables import print_header, print_row
from bench.timing import time_alternately, time_once
from bench.workloads import Source
from swiftmargin import LinearClassifier, load_model, load_svmlight, save_model

N_THREADS = 2
LIBLINEAR_SAMPLE_SIZE = 24
BASELINE_SAMPLE_SIZE = 1024
LIBLINEAR_TOLERANCES = {1: np.logspace(0, -4, 9), 2: np.logspace(-1.5, -5.5, 9)}
NEWS20_TRAINING_ROWS = 11_314
TOP_K = 5
Labels = Any
"""A sparse 0/1 matrix with a column for each label."""


def load_labels(name: str, arguments: argparse.Namespace) -> tuple[csr_matrix, Labels]:
    X, Y = load_svmlight(arguments.data / "multilabel" / f"{name}.svm.xz", multilabel=True)
    Y = Y.tocsc()
    return csr_matrix(X), Y[:, sample_labels(Y, arguments.max_labels or Y.shape[1])]


def sample_labels(Y: Labels, count: int) -> NDArray[np.int64]:
    """Return the median label of each of ``count`` equal strata of frequency."""
    order, count = np.argsort(Y.sum(axis=0), kind="stable"), min(count, Y.shape[1])
    return np.sort(order[((np.arange(count) + 0.5) * len(order) / count).astype(int)])


def measure_pruning(arguments: argparse.Namespace, directory: Path) -> None:
    X, y = Source.from_arguments(arguments).load("news20")
    X = X[:, np.unique(X[:NEWS20_TRAINING_ROWS].indices)]  # The training rows' vocabulary.
    X, X_test, y, y_test = train_test_split(X, y, train_size=NEWS20_TRAINING_ROWS, shuffle=False)
    print_header("news20", "File", "Test accuracy", "Load", "Load, mapped", "Predict one row")
    for threshold in 0, 0.02:
        path = directory / f"{threshold}.model"
        save_model(LinearClassifier(prune_threshold=threshold, n_threads=N_THREADS).fit(X, y), path)
        model, rows = load_model(path), itertools.cycle([X_test[[row]] for row in range(1000)])
        calls = {
            "load": partial(load_model, path),
            "map": partial(load_model, path, memory_map=True),
            "predict": lambda model=model, rows=rows: model.predict(next(rows)),
        }
        load, mapped, predict = (timing.seconds for timing in time_alternately(calls).values())
        print_row(
            f"`prune_threshold={threshold}`",
            f"{path.stat().st_size / 1e6:.1f} MB",
            f"{model.score(X_test, y_test):.2%}",
            *(f"{1e3 * seconds:.1f} ms" for seconds in (load, mapped)),
            f"{1e6 * predict:.1f} µs",
        )


def fit_liblinear(data: Any, signs: NDArray[np.float64], flags: str) -> NDArray[np.float64]:
    """Fit each row of ``signs``. ``data`` is X in LIBLINEAR's format, converted only once."""
    ctypes.CDLL(None).srand(1)  # LIBLINEAR shuffles with rand(), and has no seed option.
    coef = np.zeros((len(signs), data.n))
    for weights, y in zip(coef, signs, strict=True):
        np.ctypeslib.as_array(data.y, y.shape)[:] = y
        model = train(data, f"-q {flags}")
        weights[:] = model.get_labels()[0] * np.ctypeslib.as_array(model.w, weights.shape)
    return coef


def tune_liblinear(X: csr_matrix, signs: NDArray[np.float64], data: Any) -> str:
    """Return the fastest flags that bring the summed objective within MAX_EXCESS of the optimum."""
    reference = LinearClassifier(fit_intercept=False, tol=1e-7).fit(X, signs.T > 0)
    limit = (1 + MAX_EXCESS) * reference.result_.objective.sum()
    seconds_by_flags: dict[str, float] = {}
    for solver, n_threads in itertools.product(LIBLINEAR_TOLERANCES, (1, N_THREADS)):
        for tolerance in LIBLINEAR_TOLERANCES[solver]:
            flags = f"-s {solver} -e {tolerance:.2g}" + (f" -m {n_threads}" * (n_threads > 1))
            seconds, coef = time_once(partial(fit_liblinear, data, signs, flags))
            losses = np.maximum(1 - signs * (X @ coef.T).T, 0) ** 2
            if (coef**2).sum() / 2 + losses.sum() <= limit:
                seconds_by_flags[flags] = seconds
                break
            if seconds > min(seconds_by_flags.values(), default=np.inf):
                break
    return min(seconds_by_flags, key=seconds_by_flags.__getitem__)


def measure_one_vs_rest(arguments: argparse.Namespace, _: Path) -> None:
    print_header(
        "Data", "Labels", "swiftmargin", "With an intercept", "LIBLINEAR", "Its flags", "Ratio"
    )
    for name in "bibtex", "delicious":
        X, Y = load_labels(name, arguments)
        signs = 2.0 * Y[:, sample_labels(Y, LIBLINEAR_SAMPLE_SIZE)].T.toarray() - 1
        data = problem(signs[0], X)
        flags = tune_liblinear(X, signs, data)
        calls = {
            "no_intercept": partial(
                LinearClassifier(fit_intercept=False, n_threads=N_THREADS).fit, X, Y
            ),
            "default": partial(LinearClassifier(n_threads=N_THREADS).fit, X, Y),
            "liblinear": partial(fit_liblinear, data, signs, flags),
        }
        timings = time_alternately(calls, repeats=arguments.repeats)
        assert all(timings[key].result.result_.converged for key in ("no_intercept", "default"))
        no_intercept, default, sample = (timing.seconds for timing in timings.values())
        peer = sample * Y.shape[1] / len(signs)
        cells = (f"{seconds:.2f} s" for seconds in (no_intercept, default, peer))
        print_row(name, Y.shape[1], *cells, f"`{flags}`", f"{peer / no_intercept:.1f}x")


def fit_pruned(X: csr_matrix, Y: Labels, X_test: csr_matrix) -> dict[str, Any]:
    """Runs in a new process, so that the peak memory is that of this fit."""
    model = LinearClassifier(prune_threshold=0.1, n_threads=N_THREADS)
    model.fit(X[:10], np.arange(10) % 2)  # Completes the lazy imports.
    initial_bytes = read_peak_resident_bytes()
    fit_seconds, _ = time_once(partial(model.fit, X, Y))
    peak_bytes = read_peak_resident_bytes()
    assert model.result_.converged
    predict_seconds, (labels, _) = time_once(partial(model.predict_top_k, X_test, TOP_K))
    return {
        "fit_seconds": fit_seconds,
        "predict_seconds": predict_seconds,
        "labels": labels,
        "peak_bytes": peak_bytes,
        "added_bytes": peak_bytes - initial_bytes,
        "n_weights": model.coef_.nnz,
    }


def start_server(interpreter: str, file_name: str) -> RemoteObject:
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    return RemoteObject([interpreter], Path(__file__).with_name(file_name), environment)


def fit_omikuji(
    interpreter: str, X: csr_matrix, Y: Labels, X_test: csr_matrix, path: Path
) -> dict[str, Any]:
    """The training time includes parsing, since omikuji accepts only a text file."""
    # omikuji's parser rejects a row without labels or entries.
    rows = np.flatnonzero(np.diff(X.indptr) * Y.sum(axis=1))
    with path.open("wb") as file:
        file.write(b"%d %d %d\n" % (len(rows), X.shape[1], Y.shape[1]))
        dump_svmlight_file(X[rows], Y.tocsr()[rows], file, multilabel=True)
    server = start_server(interpreter, "omikuji_server.py")
    fit_seconds, _ = time_once(partial(server.call, "train", str(path), N_THREADS))
    pairs = [list(zip(row.indices.tolist(), row.data.tolist(), strict=True)) for row in X_test]
    server.call("load_rows", pairs)
    predict_seconds, labels = time_once(partial(server.call, "predict_top_k", TOP_K))
    return {"fit_seconds": fit_seconds, "predict_seconds": predict_seconds, "labels": labels}


def print_ranking(name: str, result: dict[str, Any], Y_test: Labels) -> None:
    hits = np.zeros((Y_test.shape[0], TOP_K))
    for row, actual, labels in zip(hits, Y_test.tolil().rows, result["labels"], strict=True):
        row[: len(labels)] = [label in actual for label in labels]
    print_row(
        name,
        *(f"{hits[:, :k].mean():.1%}" for k in (1, 3, 5)),
        f"{result['fit_seconds']:.1f} s",
        f"{1e6 * result['predict_seconds'] / len(hits):.0f} µs",
    )


def measure_many_labels(arguments: argparse.Namespace, directory: Path) -> None:
    counts, Y = load_labels("citeulike_t", arguments)
    X, X_test, Y, Y_test = train_test_split(counts, Y, test_size=0.2, random_state=0)
    transformer = TfidfTransformer().fit(X)
    X, X_test = (csr_matrix(transformer.transform(rows)).sorted_indices() for rows in (X, X_test))
    Y, n_labels = Y.tocsc(), Y.shape[1]

    titles = "Labels", "Training", "For each label", "Peak memory", "Added by the fit", "Weights"
    print_header("citeulike_t", *titles)
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        for count in n_labels // 10, n_labels:
            result = pool.submit(fit_pruned, X, Y[:, sample_labels(Y, count)], X_test).result()
            print_row(
                "`prune_threshold=0.1`",
                f"{count:,}",
                f"{result['fit_seconds']:.1f} s",
                f"{1e3 * result['fit_seconds'] / count:.2f} ms",
                *(f"{result[key] / 1e6:.0f} MB" for key in ("peak_bytes", "added_bytes")),
                f"{result['n_weights']:,}",
            )
    if arguments.baseline:
        server = start_server(arguments.baseline, "build_server.py")
        sample = Y[:, sample_labels(Y, BASELINE_SAMPLE_SIZE)]
        server.call("load", X, sample, {"loss": "squared_hinge", "n_threads": N_THREADS})
        calls = {"fit": partial(server.call, "fit", True)}
        seconds, count = time_alternately(calls, repeats=3)["fit"].seconds, sample.shape[1]
        cells = f"{count:,}", f"{seconds:.1f} s", f"{1e3 * seconds / count:.2f} ms"
        print_row("Baseline", *cells, "", "", f"{count * X.shape[1]:,}")

    print_header("citeulike_t", "P@1", "P@3", "P@5", "Training", f"Top {TOP_K}, for each row")
    print_ranking("swiftmargin", result, Y_test)
    if arguments.omikuji:
        result = fit_omikuji(arguments.omikuji, X, Y, X_test, directory / "train.txt")
        print_ranking("omikuji", result, Y_test)


def main() -> None:
    parts = {
        "pruning": measure_pruning,
        "many-labels": measure_many_labels,
        "one-vs-rest": measure_one_vs_rest,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=parts, help="(default: all)")
    parser.add_argument(
        "--baseline", metavar="PYTHON", help="an interpreter with an earlier release"
    )
    parser.add_argument("--omikuji", metavar="PYTHON", help="an interpreter with omikuji")
    parser.add_argument("--max-labels", type=int, help="use a sample of this many labels")
    parser.add_argument("--repeats", type=int, default=5, help="timed samples of each fit")
    Source.add_arguments(parser)
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("--data is required, with text/ and multilabel/.")
    with tempfile.TemporaryDirectory() as directory:
        for name in arguments.parts or parts:
            parts[name](arguments, Path(directory))


if __name__ == "__main__":
    main()
