"""Time the multinomial loss, Crammer-Singer and the one-class SVM against their fastest peer.

A peer gets the fewest iterations, or LIBLINEAR the loosest tolerance, at which its objective is
within 1e-4 of ours. One that needs more than the target ratio times our time is a bound.
cyanure runs if BENCH_PEER_PYTHON names a Python 3.12 that has it.
"""

import argparse
import ctypes
import math
import os
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression
lazy from liblinear.liblinearutil import train

import swiftmargin
from bench.effort_search import find_min_effort
from bench.generated import LabeledData, Matrix
from bench.objective import MAX_EXCESS
from bench.remote import RemoteObject
from bench.solvers import INTERPRETER_VARIABLE
from bench.tables import print_header, print_row
from bench.timing import time_alternately, time_once
from bench.workloads import Source

Floats = NDArray[np.float64]
MIN_CAP_SECONDS = 0.5
DEFAULT_MAX_ITER = 100
MAX_CHOLESKY_WEIGHTS = 2000


class Workload(NamedTuple):
    dataset: str
    loss: str
    parameter: float
    """C, or nu for the one-class SVM."""
    target_ratio: float


WORKLOADS = {
    "news20": Workload("news20", "multinomial", 1.0, 5),
    "sector": Workload("sector", "multinomial", 1.0, 5),
    "news20-crammer-singer": Workload("news20", "crammer_singer", 1.0, 3),
    "imdb-one-class": Workload("imdb", "one_class", 0.1, 3),
    "covtype": Workload("covtype", "multinomial", 1.0, 3),
    "fashion-mnist-0.01": Workload("fashion_mnist", "multinomial", 0.01, 3),
    "embeddings-100": Workload("embeddings-100", "multinomial", 1.0, 3),
    "fashion-mnist-1": Workload("fashion_mnist", "multinomial", 1.0, 3),
    "embeddings-1000": Workload("embeddings-1000", "multinomial", 1.0, 3),
}


@dataclass(frozen=True, eq=False)
class Problem:
    X: Matrix
    y: NDArray[Any]
    loss: str
    parameter: float

    def compute_objective(self, coef: Floats) -> float:
        """Without intercepts, or for the one-class SVM at its best offset."""
        coef = np.asarray(coef, np.float64)
        scores = np.asarray(self.X @ coef.T)
        if self.loss == "one_class":
            rho = np.quantile(scores, self.parameter, method="inverted_cdf")
            loss = (np.maximum(rho - scores, 0) - self.parameter * rho).sum()
        else:
            scores -= scores[np.arange(len(scores)), self.y][:, None]
            if self.loss == "multinomial":
                losses = logsumexp(scores, axis=1)
            else:
                losses = (scores + (np.arange(len(coef)) != self.y[:, None])).max(axis=1)
            loss = self.parameter * losses.sum()
        return float(np.einsum("ij,ij->", coef, coef) / 2 + loss)


class Peer(NamedTuple):
    fit: Callable[[int], Callable[[], Any]]
    """Takes an effort from 1 up. Its result returns the weights, outside the timed region."""
    max_growth: float = 6.0
    """The largest factor between two efforts to try. It is low where later iterations are slow."""


def generate_embeddings(n_classes: int, n_rows: int = 20_000, n_columns: int = 256) -> LabeledData:
    """Return float32 rows of norm 10 around class centers, with a mean and a power-law spectrum."""
    rng = np.random.default_rng(0)
    y = rng.permutation(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_columns)) + 0.25 * rng.normal(size=(n_classes, n_columns))[y]
    X = (X + 0.5) / np.sqrt(np.arange(1, n_columns + 1))
    X = X @ np.linalg.qr(rng.normal(size=(n_columns, n_columns)))[0]
    return (10 * X / np.linalg.norm(X, axis=1, keepdims=True)).astype(np.float32), y


def load_problem(workload: Workload, source: Source) -> Problem:
    name, _, n_classes = workload.dataset.partition("-")
    X, y = generate_embeddings(int(n_classes)) if name == "embeddings" else source.load(name)
    return Problem(X, y, workload.loss, workload.parameter)


def fit_swiftmargin(problem: Problem, *, fit_intercept: bool = False, **options: Any) -> Any:
    if problem.loss == "one_class":
        return swiftmargin.LinearOneClassSVM(problem.parameter, **options).fit(problem.X)
    options |= {"loss": problem.loss, "C": problem.parameter, "fit_intercept": fit_intercept}
    return swiftmargin.LinearClassifier(**options).fit(problem.X, problem.y)


def fit_sklearn(problem: Problem, solver: str, effort: int) -> Callable[[], Any]:
    options = {"solver": solver, "max_iter": effort, "tol": 1e-15, "random_state": 0}
    model = LogisticRegression(alpha=1 / problem.parameter, fit_intercept=False, **options)
    model.fit(problem.X, problem.y)
    return lambda: model.coef_


def fit_liblinear(problem: Problem, effort: int) -> Callable[[], Any]:
    ctypes.CDLL(None).srand(1)  # It shuffles by rand(), and has no seed of its own.
    flags = "-s 21 -n" if problem.loss == "one_class" else "-s 4 -c"
    model = train(problem.y, problem.X, f"-q {flags} {problem.parameter} -e {effort**-2}")
    if problem.loss == "one_class":
        return lambda: np.ctypeslib.as_array(model.w, (1, model.nr_feature)).copy()
    shape, order = (model.nr_feature, model.nr_class), np.argsort(model.get_labels())
    return lambda: np.ctypeslib.as_array(model.w, shape).T[order]


def fit_cyanure(server: RemoteObject, effort: int) -> Callable[[], Any]:
    server.call("fit", effort)
    return partial(server.call, "get_coef")


def create_peers(problem: Problem) -> dict[str, Peer]:
    if problem.loss != "multinomial":
        fit_liblinear(replace(problem, X=problem.X[::500], y=problem.y[::500]), 1)  # Compiles it.
        return {"LIBLINEAR": Peer(partial(fit_liblinear, problem), 2.0)}
    growths = {"sag": 6.0, "lbfgs": 6.0, "newton-cg": 2.0}
    if problem.X.shape[1] * (problem.y.max() + 1) <= MAX_CHOLESKY_WEIGHTS:
        growths = {"newton-cholesky": 2.0} | growths
    peers = {name: Peer(partial(fit_sklearn, problem, name), x) for name, x in growths.items()}
    if interpreter := os.environ.get(INTERPRETER_VARIABLE):
        script = Path(__file__).with_name("multiclass_cyanure.py")
        server = RemoteObject([interpreter, "-I"], script)
        server.call("load", problem.X, problem.y, problem.parameter)
        peers["cyanure"] = Peer(partial(fit_cyanure, server))
    return peers


def tune_peer(
    peer: Peer, is_accurate: Callable[[Any], bool], cap_seconds: float
) -> tuple[int | None, float]:
    """Return about the least sufficient effort and its time, or None and a lower bound."""

    def run_trial(effort: int) -> tuple[float, bool]:
        seconds, get_result = time_once(partial(peer.fit, effort))
        return seconds, is_accurate(get_result())

    def increase_effort(effort: int, seconds: float) -> int:
        return math.ceil(effort * min(max(1.15 * cap_seconds / seconds, 1.3), peer.max_growth))

    return find_min_effort(run_trial, increase_effort, cap_seconds, resolution=1.15)


def time_default_peer(problem: Problem, our_seconds: float) -> str:
    """Time ``LogisticRegression()``, cut short once it is slower than our default fit."""
    max_iter = 4
    while True:
        model = LogisticRegression(alpha=1 / problem.parameter, max_iter=max_iter)
        seconds, _ = time_once(partial(model.fit, problem.X, problem.y))
        if max_iter == DEFAULT_MAX_ITER or model.n_iter_.max() < max_iter:
            return f"{seconds:.3g}"
        if seconds > max(1.2 * our_seconds, MIN_CAP_SECONDS):
            return f"> {seconds:.3g}"
        max_iter = min(max_iter * math.ceil(max(1.5 * our_seconds / seconds, 2)), DEFAULT_MAX_ITER)


def run_workload(name: str, arguments: argparse.Namespace) -> None:
    """Print the workload's row of the table."""
    workload, source = WORKLOADS[name], Source.from_arguments(arguments)
    problem = load_problem(workload, source)
    fit_ours = partial(fit_swiftmargin, problem)
    our_seconds, model = time_once(fit_ours)
    # This is above the optimum by at most our gap, which favors the peers.
    reference = problem.compute_objective(model.coef_)

    def is_accurate(coef: Floats) -> bool:
        return problem.compute_objective(coef) <= reference + MAX_EXCESS * abs(reference)

    cap_seconds = max(arguments.cap_factor * workload.target_ratio * our_seconds, MIN_CAP_SECONDS)
    peers, trials = create_peers(problem), {}
    for peer in peers:
        trials[peer] = tune_peer(peers[peer], is_accurate, cap_seconds)
        if trials[peer][0] is not None:
            cap_seconds = min(cap_seconds, trials[peer][1])
    fastest = min(trials, key=lambda peer: trials[peer][1])
    effort, peer_seconds = trials[fastest]
    calls: dict[str, Callable[[], Any]] = {"ours": fit_ours}
    if effort is not None:
        calls[fastest] = partial(peers[fastest].fit, effort)
    timings = time_alternately(calls, repeats=arguments.repeats)
    ours, bound = timings["ours"], "> " if effort is None else ""
    peer_seconds = timings[fastest].seconds if effort is not None else peer_seconds
    default_seconds, _ = time_once(partial(fit_ours, fit_intercept=True))
    print_row(
        name if arguments.data or "embeddings" in name else f"{name} (generated)",
        f"{ours.seconds:.3g}",
        f"{model.gap_[0]:.0e}",
        "all" if effort is None and len(peers) > 1 else fastest,
        f"{bound}{peer_seconds:.3g}",
        f"{bound}{peer_seconds / ours.seconds:.1f}",
        f"{default_seconds:.3g}",
        time_default_peer(problem, default_seconds) if problem.loss == "multinomial" else "",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", choices=WORKLOADS, help="(default: all)")
    parser.add_argument("--repeats", type=int, default=5, help="timed samples of each call")
    parser.add_argument(
        "--cap-factor",
        type=float,
        default=1.1,
        help="stop a peer at this multiple of the target ratio (default: 1.1)",
    )
    Source.add_arguments(parser)
    arguments = parser.parse_args()
    print_header(
        *("Workload", "swiftmargin (s)", "Gap", "Fastest peer", "Peer (s)", "Ratio"),
        *("With an intercept (s)", "`LogisticRegression()` (s)"),
    )
    with warnings.catch_warnings(action="ignore"):
        for name in arguments.workloads or WORKLOADS:
            run_workload(name, arguments)


if __name__ == "__main__":
    main()
