"""Times a fit or a path against the fastest of some peers, for ``bench.l1`` and ``regression``.

Each peer is tuned on one thread by CPU time, so other load matters little, and the trials are
cached. Those that may be the fastest then run once by wall-clock time, and the fastest is timed.
"""

import argparse
import json
import math
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import huber, xlogy

import swiftmargin
from bench import peer_fits
from bench.effort_search import find_min_effort
from bench.generated import Matrix
from bench.objective import MAX_EXCESS
from bench.remote import RemoteObject
from bench.tables import print_header, print_row
from bench.timing import time_alternately, time_once
from bench.workloads import Source

Floats = NDArray[np.float64]
TOLERANCES = [float(f"{digit}e{power}") for power in range(2, -15, -1) for digit in (3, 1)]
# A peer gets a wall-clock run unless its CPU time per thread exceeds the best by this factor.
MAX_SLOWDOWN = 1.2
PARAMETER_NAMES = {"huber": "delta", "quantile": "quantile", "epsilon_insensitive": "epsilon"}


@dataclass(frozen=True)
class Peer:
    initial_tol: float
    """Where the search for its loosest tolerance starts."""
    max_threads: int = 1
    needs_older_python: bool = False


PEERS = {
    "skglm": Peer(0.3),
    "celer": Peer(0.1, needs_older_python=True),
    "adelie": Peer(1e-5, 2, needs_older_python=True),
    "scikit-learn": Peer(3e-2),
    "scikit-learn newton-cholesky": Peer(1e-3, 2),
    "scikit-learn lbfgs": Peer(1e-4, 2),
    "glum": Peer(1e-2, 2, needs_older_python=True),
    "rehline": Peer(1e-2, needs_older_python=True),
    "liblinear-multicore": Peer(1e-2, 2),
}


@dataclass(frozen=True, eq=False)
class Problem:
    """The estimators' objective without an intercept, for each of ``Cs``. Labels are -1 and +1."""

    X: Matrix
    y: Floats
    weights: Floats
    loss: str
    Cs: Floats
    l1_ratio: float
    """0 or 1."""
    parameter: float = 0.0

    def compute_objectives(self, coefs: Any) -> Floats:
        coefs = sparse.csr_array(coefs)
        support = np.unique(coefs.indices)
        coefs, y, parameter = coefs[:, support].toarray(), self.y, self.parameter
        scores = (self.X[:, support] @ coefs.T).T
        errors = y - scores
        losses = {
            "logistic": lambda: np.logaddexp(0, -y * scores),
            "squared": lambda: errors**2,
            "squared_hinge": lambda: np.maximum(1 - y * scores, 0) ** 2,
            "poisson": lambda: np.exp(scores) - y * scores + xlogy(y, y) - y,
            "huber": lambda: 2 * huber(parameter, errors),
            "quantile": lambda: np.maximum(parameter * errors, (parameter - 1) * errors),
            "epsilon_insensitive": lambda: np.maximum(abs(errors) - parameter, 0),
        }[self.loss]()
        penalties = abs(coefs) if self.l1_ratio else coefs**2 / 2
        return np.asarray(penalties.sum(axis=1) + self.Cs * (losses @ self.weights))

    def fit_swiftmargin(self, **options: Any) -> Any:
        """Return a row of weights for each C."""
        if self.loss in PARAMETER_NAMES:
            options[PARAMETER_NAMES[self.loss]] = self.parameter
        is_classifier = self.loss in ("logistic", "squared_hinge")
        create = swiftmargin.LinearClassifier if is_classifier else swiftmargin.LinearRegressor
        model = create(self.loss, C=self.Cs[0], l1_ratio=self.l1_ratio, **options)
        if len(self.Cs) == 1:
            return np.atleast_2d(model.fit(self.X, self.y, self.weights).coef_)
        path = swiftmargin.fit_regularization_path(model, self.X, self.y, Cs=self.Cs)
        return sparse.vstack(path.sparse_coefs)

    def save(self, directory: str) -> None:
        """Write the files of ``peer_fits.Server.load``, which any version of NumPy reads."""
        fields = dict(vars(self))
        if sparse.issparse(self.X):
            sparse.save_npz(Path(directory, "X.npz"), fields.pop("X"), compressed=False)
        np.savez(Path(directory, "problem.npz"), **fields)

    def compute_checksum(self) -> int:
        settings = self.X.shape, self.loss, self.l1_ratio, self.parameter, f"{self.X.sum():.4f}"
        return zlib.crc32(repr((*settings, self.Cs.round(9).tolist())).encode() + self.y.tobytes())


class PeerProcesses:
    """Keeps a process for each peer, so that its kernels are compiled once."""

    def __init__(self, older_python: str | None) -> None:
        self._older_python = older_python
        self._processes: dict[str, RemoteObject] = {}
        self._loaded_directories: dict[str, str] = {}

    def get_process(self, peer: str) -> RemoteObject:
        if peer not in self._processes:
            python = self._older_python if PEERS[peer].needs_older_python else sys.executable
            self._processes[peer] = RemoteObject([str(python), "-I"], Path(peer_fits.__file__))
        return self._processes[peer]

    def prepare_fit(self, peer: str, directory: str, threads: int) -> RemoteObject:
        process = self.get_process(peer)
        if self._loaded_directories.get(peer) != directory:
            process.call("load", directory, peer)
            self._loaded_directories[peer] = directory
        process.call("set_thread_count", threads)
        return process

    def discard_process(self, peer: str) -> None:
        del self._processes[peer], self._loaded_directories[peer]


class Comparison:
    """The trials and timings of one problem, which is saved in ``directory``."""

    def __init__(
        self, problem: Problem, directory: str, processes: PeerProcesses, cache_path: Path
    ) -> None:
        self._problem, self._directory, self._processes = problem, directory, processes
        self._cache_path = cache_path
        self._cache = json.loads(cache_path.read_text()) if cache_path.exists() else {}
        if "optima" not in self._cache:
            coefs = problem.fit_swiftmargin(fit_intercept=False, tol=1e-6)
            self._store("optima", problem.compute_objectives(coefs).tolist())

    def compute_excess(self, coefs: Any) -> float:
        return float((self._problem.compute_objectives(coefs) / self._cache["optima"]).max() - 1)

    def run_trial(self, peer: str, tol: float, timeout: float) -> tuple[float, float | None]:
        """Return the CPU seconds and the excess, which is None after a timeout."""
        key = f"{peer} {tol}"
        seconds, excess = self._cache.get(key, (0.0, None))
        if excess is None and seconds < 0.99 * timeout:
            process = self._processes.prepare_fit(peer, self._directory, 1)
            try:
                seconds = process.call("fit", tol, timeout)
                excess = self.compute_excess(process.call("pop_coefs"))
            except EOFError:
                self._processes.discard_process(peer)
                seconds = timeout
            self._store(key, (seconds, excess))
        return seconds, excess

    def tune_peer(self, peer: str, timeout: float) -> tuple[float | None, float]:
        """Return the loosest tolerance that qualifies and its time, or None and a lower bound."""

        def run_trial(rank: int) -> tuple[float, bool | None]:
            seconds, excess = self.run_trial(peer, TOLERANCES[rank - 1], timeout)
            return seconds, None if excess is None else excess <= MAX_EXCESS

        rank, seconds = find_min_effort(
            run_trial,
            lambda rank, _: rank + 2,
            timeout / MAX_SLOWDOWN,
            effort=TOLERANCES.index(PEERS[peer].initial_tol) + 1,
            max_effort=len(TOLERANCES),
        )
        return None if rank is None else TOLERANCES[rank - 1], seconds

    def tune_peers(
        self, peers: Iterable[str], max_seconds: float
    ) -> dict[str, tuple[float | None, float]]:
        """Give each peer only the time in which it could beat the best earlier one."""
        results, best_seconds = {}, math.inf
        for peer in peers:
            timeout = min(MAX_SLOWDOWN * PEERS[peer].max_threads * best_seconds, max_seconds)
            tol, seconds = results[peer] = self.tune_peer(peer, timeout)
            best_seconds = best_seconds if tol is None else min(best_seconds, seconds)
        return results

    def select_fastest(
        self, tuned: dict[str, tuple[float | None, float]]
    ) -> tuple[str, float, int] | None:
        """Return the peer, its tolerance and its thread count."""
        qualified = {peer: seconds for peer, (tol, seconds) in tuned.items() if tol is not None}
        settings = [
            (peer, tol, threads)
            for peer, (tol, seconds) in tuned.items()
            for threads in range(1, PEERS[peer].max_threads + 1)
            if tol is not None and seconds / threads <= MAX_SLOWDOWN * min(qualified.values())
        ]

        def time_setting(setting: tuple[str, float, int]) -> float:
            process = self._processes.prepare_fit(setting[0], self._directory, setting[2])
            seconds, _ = time_once(partial(process.call, "fit", setting[1]))
            is_accurate = self.compute_excess(process.call("pop_coefs")) <= MAX_EXCESS
            return seconds if is_accurate else math.inf

        return min(settings, key=time_setting) if settings[1:] else next(iter(settings), None)

    def _store(self, key: str, value: Any) -> None:
        self._cache[key] = value
        self._cache_path.parent.mkdir(parents=True, exist_ok=True)
        self._cache_path.write_text(json.dumps(self._cache))


def add_arguments(parser: argparse.ArgumentParser) -> None:
    older_peers = ", ".join(name for name, peer in PEERS.items() if peer.needs_older_python)
    parser.add_argument(
        "--peer-python",
        metavar="PATH",
        help=f"a Python 3.12 with {older_peers} (default: omit those peers)",
    )
    parser.add_argument("--repeats", type=int, default=5, help="0 only tunes (default: 5)")
    parser.add_argument(
        "--max-seconds",
        type=float,
        default=20,
        help="the limit on the CPU time of a peer's fit (default: 20)",
    )
    Source.add_arguments(parser)


def compare_workloads(
    workloads: Iterable[tuple[str, Problem, list[str]]], arguments: argparse.Namespace
) -> Iterator[tuple[Problem, float]]:
    """Print a table row for each name, problem and peers, and yield the peer's time over ours."""
    processes = PeerProcesses(arguments.peer_python)
    print_header(
        *("Workload", "Non-zero weights", "swiftmargin", "With an intercept", "Excess"),
        *("Fastest peer", "Its time", "Ratio", "CPU time of each peer on one thread"),
    )
    for name, problem, all_peers in workloads:
        peers = [p for p in all_peers if arguments.peer_python or not PEERS[p].needs_older_python]
        cache_path = arguments.cache / f"peers-{problem.compute_checksum():08x}.json"
        with tempfile.TemporaryDirectory() as directory:
            problem.save(directory)
            comparison = Comparison(problem, directory, processes, cache_path)
            tuned = comparison.tune_peers(peers, arguments.max_seconds)
            trials = ", ".join(_format_trial(peer, *result) for peer, result in tuned.items())
            if not arguments.repeats:
                print_row(name, *[""] * 7, trials)
                continue
            calls = {"ours": partial(problem.fit_swiftmargin, fit_intercept=False)}
            label = "none qualified"
            if setting := comparison.select_fastest(tuned):
                peer, tol, threads = setting
                process = processes.prepare_fit(peer, directory, threads)
                calls["peer"] = partial(process.call, "fit", tol)
                version = process.call("get_version", peer)
                label = f"{peer} {version}, tol {tol:g}, {threads} thread(s)"
            timings = time_alternately(calls, repeats=arguments.repeats)
        ours, bound = timings["ours"], "" if setting else "> "
        bounds = (seconds / PEERS[peer].max_threads for peer, (_, seconds) in tuned.items())
        peer_seconds = timings["peer"].seconds if setting else min(bounds, default=math.nan)
        print_row(
            name,
            f"{sparse.csr_array(ours.result)[[-1]].nnz:,}",
            f"{ours.seconds:.3g} s",
            f"{time_once(problem.fit_swiftmargin)[0]:.3g} s",
            f"{comparison.compute_excess(ours.result):.0e}",
            label,
            f"{bound}{peer_seconds:.3g} s",
            f"{bound}{peer_seconds / ours.seconds:.1f}x",
            trials,
        )
        yield problem, peer_seconds / ours.seconds


def _format_trial(peer: str, tol: float | None, seconds: float) -> str:
    if math.isinf(seconds):
        return f"{peer} not converged"
    return f"{peer} {'> ' if tol is None else ''}{seconds:.3g} s"
