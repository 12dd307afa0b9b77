"""Times the paper's solvers and the perceptron.

python -m bench.paper [--data DIRECTORY] [perceptron] [passes] [text] [columns]
"""

import argparse
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import Perceptron, SGDClassifier

import swiftmargin as sm
from bench.generated import Matrix
from bench.timing import time_alternately
from bench.workloads import Source

PEER_PASS_LIMIT = 512
PEER_STEPS = {"squared_hinge": (0.125, 0.25, 0.5, 0.75, 1.0), "hinge": (0.5, 1.0, 2.0, 4.0, 8.0)}
TEXT_PASSES = 20


def create_constant_step_peer(loss: str, step: float, **options: Any) -> SGDClassifier:
    return SGDClassifier(
        loss=loss, penalty=None, learning_rate="constant", eta0=step, tol=None, **options
    )


def find_passes_to_separate(
    peer: BaseEstimator, X: Matrix, y: np.ndarray, limit: int
) -> int | None:
    """Find, by doubling and bisection, a ``max_iter`` with no training errors."""

    def is_separated(passes: int) -> bool:
        model = clone(peer).set_params(max_iter=passes).fit(X, y)
        return bool((y * model.decision_function(X) > 0).all())

    low, high = 0, min(16, limit)
    while not is_separated(high):
        if high == limit:
            return None
        low, high = high, min(2 * high, limit)
    while high - low > max(1, high // 16):
        middle = (low + high) // 2
        low, high = (low, middle) if is_separated(middle) else (middle, high)
    return high


def find_fastest_peer(
    peers: list[BaseEstimator], X: Matrix, y: np.ndarray
) -> tuple[BaseEstimator, bool]:
    """Return the peer with the fewest passes, set as its ``max_iter``, and whether it separates."""
    best, min_passes, has_separated = peers[0], PEER_PASS_LIMIT, False
    for peer in peers:
        if passes := find_passes_to_separate(peer, X, y, min_passes):
            best, min_passes, has_separated = peer, passes, True
    return clone(best).set_params(max_iter=min_passes), has_separated


def time_perceptron(_: Source) -> None:
    print("Time to zero training error, on 8000 x 100. The peers' step and max_iter are tuned.")
    common = {"fit_intercept": False, "random_state": 0}
    steps = [(loss, step) for loss, grid in PEER_STEPS.items() for step in grid]
    candidates = {
        "Perceptron": [Perceptron(tol=None, **common)],
        "SGDClassifier": [create_constant_step_peer(*choice, **common) for choice in steps],
    }
    for margin in (0.005, 0.001):
        X, y = sm.datasets.make_separable(margin=margin)
        peers = {name: find_fastest_peer(choices, X, y) for name, choices in candidates.items()}
        models = {"swiftmargin": sm.AcceleratedPerceptron()}
        models |= {name: peer for name, (peer, _) in peers.items()}
        timings = time_alternately(
            {name: partial(model.fit, X, y) for name, model in models.items()}
        )
        own_timing = timings["swiftmargin"]
        if own_timing.result.score(X, y) < 1:
            raise SystemExit(f"AcceleratedPerceptron has training errors at margin {margin}.")
        passes = own_timing.result.result_.passes[0]
        print(
            f"margin {margin}: AcceleratedPerceptron {own_timing.seconds * 1e3:.2f} ms, "
            f"{passes:g} passes"
        )
        for name, (peer, has_separated) in peers.items():
            seconds, prefix = timings[name].seconds, "" if has_separated else "over "
            print(
                f"  {name} ({peer.loss}, step {peer.eta0:g}): {prefix}{seconds * 1e3:.1f} ms, "
                f"{peer.max_iter} passes, {prefix}{seconds / own_timing.seconds:.1f}x"
            )


def count_passes(_: Source) -> None:
    print("Passes to a mean squared hinge of 1e-4 at margin 0.005, for seeds 0 to 2.")
    margin = 0.005
    for seed in range(3):
        problem = sm.FiniteSum(*sm.datasets.make_separable(margin=margin, random_state=seed))
        summed_L = problem.L * problem.n_samples
        solvers = {
            "automatic": sm.accelerated_sgd,
            "SGD at 1/L_max": partial(sm.sgd, step=1 / problem.L_max),
            "Acc-SGD(T)": partial(sm.accelerated_sgd, step=margin / summed_L, rho=1 / margin),
        }
        stopping = {
            "tol": 0,
            "max_passes": 5000,
            "callback": lambda progress: 2 * progress.loss <= 1e-4,
        }
        passes = {name: solve(problem, **stopping).passes for name, solve in solvers.items()}
        min_passes = passes["automatic"]
        print(
            "  " + "; ".join(f"{name} {n:g} ({n / min_passes:.1f}x)" for name, n in passes.items())
        )


def time_text(source: Source) -> None:
    X, y = source.load("imdb")
    kind = "imdb" if source.is_real("imdb") else "generated text"
    print(f"Time per pass on {kind}, averaged over one call of {TEXT_PASSES} passes.")

    def run_solver(solver: Callable[..., sm.Result], measure_every: int) -> None:
        result = solver(
            sm.FiniteSum(X, y), tol=0, max_passes=TEXT_PASSES, measure_every=measure_every
        )
        if result.passes != TEXT_PASSES:
            raise SystemExit(f"{result.method} stopped early: {result.stop_reason}.")

    # The peer's loss is not halved, so this step is 1 / L_max. It computes no objective.
    peer = create_constant_step_peer(
        "squared_hinge", 0.5, fit_intercept=False, max_iter=TEXT_PASSES
    )
    calls = {"SGDClassifier": partial(peer.fit, X, y)}
    for solver in (sm.sgd, sm.accelerated_sgd):
        calls[solver.__name__] = partial(run_solver, solver, TEXT_PASSES)
        calls[f"{solver.__name__}, measuring each pass"] = partial(run_solver, solver, 1)
    timings = time_alternately(calls)
    for name, timing in timings.items():
        ratio = timings["SGDClassifier"].seconds / timing.seconds
        print(f"  {name:38}{timing.seconds / TEXT_PASSES * 1e3:7.1f} ms {ratio:5.2f}x")


def make_wide_problem(n_columns: int, row_size: int) -> sm.FiniteSum:
    """Return unit-norm rows on 2000 columns, so that cache misses do not depend on n_columns."""
    rng = np.random.default_rng(0)
    n_rows, n_used = 20_000, 2000
    strides = np.arange(row_size) * (n_used // row_size)
    columns = strides + rng.integers(n_used // row_size, size=(n_rows, row_size))
    values = rng.choice([-1.0, 1.0], columns.size) / np.sqrt(row_size)
    offsets = np.arange(n_rows + 1) * row_size
    X = sparse.csr_array((values, columns.ravel(), offsets), shape=(n_rows, n_columns))
    return sm.FiniteSum(X, X @ rng.standard_normal(n_columns), loss="squared")


def time_columns(_: Source) -> None:
    print("Nanoseconds for each row of a step, as the difference of 21 passes and 1 pass.")
    methods = {
        "sgd": partial(sm.sgd, step=0.01),
        "sgd, automatic": sm.sgd,
        "sgd, averaged": partial(sm.sgd, step=0.01, average=True),
        "sgd, line search": partial(sm.sgd, step="line_search"),
        "sgd, batch of 8, search": partial(sm.sgd, step="line_search", batch_size=8),
        "Theorem 1": partial(sm.accelerated_sgd, step=0.1, rho=2e4, mu=1e-4),
        "Theorem 2": partial(sm.accelerated_sgd, step=0.1, rho=2e4),
        "accelerated, line search": partial(sm.accelerated_sgd, step="line_search"),
    }
    shapes = [(2000, 20), (20_000, 20), (200_000, 20), (200_000, 200)]
    problems = [make_wide_problem(*shape) for shape in shapes]
    print(f"  {'columns / non-zeros':26}" + "".join(f"{f'{d:,} / {k}':>16}" for d, k in shapes))
    for name, solve in methods.items():
        cells = []
        for problem in problems:
            # history.seconds excludes only the setup, which the difference would cancel anyway.
            runs = [solve(problem, tol=0, max_passes=k, measure_every=k) for k in (21, 1) * 5]
            seconds = np.median(np.reshape([run.history.seconds[-1] for run in runs], (5, 2)), 0)
            cells.append(1e9 * (seconds[0] - seconds[1]) / (20 * problem.n_samples))
        print(f"  {name:26}" + "".join(f"{cell:16.0f}" for cell in cells))


PARTS = {
    "perceptron": time_perceptron,
    "passes": count_passes,
    "text": time_text,
    "columns": time_columns,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    Source.add_arguments(parser)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)} (default: all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"unknown part {unknown.pop()!r}")
    warnings.simplefilter("ignore", ConvergenceWarning)
    for name in arguments.parts or PARTS:
        PARTS[name](Source.from_arguments(arguments))


if __name__ == "__main__":
    main()
