"""Time fits on a LocalCluster of two single-threaded workers.

rounds     rounds and bytes by solver, number of blocks and order of rows
overhead   tripadvisor in two shuffled blocks, against one thread with no cluster
dask-ml    logistic regression on a part of imdb, against dask-ml's L-BFGS at equal objective

The blocks are on the workers before the timed region. The workers count the data that they send.
The client and the scheduler run in this process, where every byte that they send is counted.
"""

import argparse
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any
from unittest.mock import patch

import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from distributed.comm.tcp import TCP
from scipy.optimize import fmin_l_bfgs_b

from bench.generated import Matrix
from bench.objective import Optimum, evaluate_objective
from bench.timing import time_alternately
from bench.workloads import Problem, Source
from swiftmargin import LinearClassifier

ORDERS = ("shuffled", "sorted")
PEER_ITERATIONS = (*range(3, 13), 14, 16, 18, 20, 24, 28, 33, 40, 60, 90, 140, 200)


def scatter_blocks(
    client: Client,
    problem: Problem,
    n_blocks: int,
    order: str = "shuffled",
    convert: Callable[[Matrix], Any] = lambda block: block,
) -> tuple[Any, Any]:
    """Scatter blocks of rows to the workers in round-robin order."""
    rows = np.random.default_rng(0).permutation(len(problem.y))
    if order == "sorted":
        rows = rows[np.argsort(problem.y[rows], kind="stable")]
    workers = sorted(client.nthreads())
    matrices, labels = [], []
    for index, block_rows in enumerate(np.array_split(rows, n_blocks)):
        X, y = convert(problem.X[block_rows]), problem.y[block_rows]
        block_workers = [workers[index % len(workers)]]
        X_future, y_future = client.scatter([X, y], workers=block_workers, hash=False)
        matrices.append(da.from_delayed(X_future, X.shape, meta=convert(problem.X[:0])))
        labels.append(da.from_delayed(y_future, y.shape, y.dtype))
    X, y = client.persist([da.concatenate(matrices), da.concatenate(labels)])
    wait([X, y])
    return X, y


def get_bytes_sent(client: Client) -> int:
    return sum(client.run(lambda dask_worker: dask_worker.transfer_outgoing_bytes_total).values())


def measure_traffic(client: Client, fit: Callable[[], Any]) -> tuple[Any, int, int]:
    """Return the result of ``fit``, and the bytes sent by the workers and by this process."""
    message_sizes, write = [], TCP.write

    async def write_and_count(*arguments: Any, **options: Any) -> int:
        message_sizes.append(size := await write(*arguments, **options))
        return size

    initial_bytes = get_bytes_sent(client)
    with patch.object(TCP, "write", write_and_count):
        result = fit()
    return result, get_bytes_sent(client) - initial_bytes, sum(message_sizes)


def sample_rows(source: Source, dataset: str, row_count: int) -> tuple[Matrix, Any]:
    """Return a seeded sample of a sparse data set, without the columns that it does not use."""
    X, y = source.load(dataset)
    rows = np.random.default_rng(0).permutation(len(y))[:row_count]
    return X[rows][:, np.unique(X[rows].indices)], y[rows]


def compute_objective(model: LinearClassifier, problem: Problem) -> float:
    weights = model.coef_[0]
    margins = (2 * problem.y - 1) * (problem.X @ weights + model.intercept_[0])
    return float(weights @ weights / 2 + (np.maximum(1 - margins, 0) ** 2).sum())


def report_rounds(client: Client, source: Source, arguments: argparse.Namespace) -> None:
    problem = Problem(*sample_rows(source, arguments.dataset, arguments.rows))
    local_objective = compute_objective(LinearClassifier().fit(problem.X, problem.y), problem)
    print(f"\n{source.get_label(arguments.dataset)}, of shape {problem.X.shape}, squared hinge\n")
    print(
        "| Solver | Blocks | Order | Rounds | MB from workers | MB from client and scheduler "
        "| Gap | Objective / one machine's - 1 |\n" + "|---" * 8 + "|"
    )
    for solver, n_blocks, order in product(arguments.solvers, arguments.blocks, arguments.orders):
        X, y = scatter_blocks(client, problem, n_blocks, order)
        fit = partial(LinearClassifier(solver=solver).fit, X, y)
        model, worker_bytes, client_bytes = measure_traffic(client, fit)
        excess = compute_objective(model, problem) / local_objective - 1
        print(
            f"| {model.result_.solver[0]} | {n_blocks} | {order} | {model.result_.rounds} "
            f"| {worker_bytes / 1e6:,.0f} | {client_bytes / 1e6:,.0f} "
            f"| {model.gap_[0]:.1e} | {excess:.1e} |",
            flush=True,
        )
        if not model.result_.converged or abs(excess) > model.tol:
            raise SystemExit("The objective on the cluster is not within tol of the optimum.")


def report_overhead(client: Client, source: Source, arguments: argparse.Namespace) -> None:
    problem = Problem(*source.load("tripadvisor"))
    calls = {
        "cluster": partial(LinearClassifier().fit, *scatter_blocks(client, problem, 2)),
        "local": partial(LinearClassifier(n_threads=1).fit, problem.X, problem.y),
    }
    cluster, local = (
        timing.seconds for timing in time_alternately(calls, repeats=arguments.repeats).values()
    )
    print(
        f"\n{source.get_label('tripadvisor')} in two shuffled blocks: {cluster:.2f} s, against "
        f"{local:.2f} s on one thread: {cluster / local:.1f} times as long"
    )


def report_dask_ml(client: Client, source: Source, arguments: argparse.Namespace) -> None:
    try:
        from dask_ml.linear_model import LogisticRegression
        from sparse import COO
    except ImportError:
        print("\ndask-ml is not installed.")
        return
    problem = Problem(*sample_rows(source, "imdb", arguments.peer_rows), loss="logistic")
    optimum = Optimum()
    tight = LinearClassifier("logistic", fit_intercept=False, tol=1e-8).fit(problem.X, problem.y)
    optimum.update(*evaluate_objective(problem, tight.coef_))
    X, y = scatter_blocks(client, problem, 2)
    # dask-ml fails on SciPy's sparse blocks, and takes those of the sparse package.
    peer_data = scatter_blocks(client, problem, 2, convert=COO.from_scipy_sparse)

    def run_lbfgs(*arguments: Any, iprint: int, **options: Any) -> Any:
        return fmin_l_bfgs_b(*arguments, **options)

    # dask-glm 0.4 still passes an option for printing that SciPy has removed.
    @patch("dask_glm.algorithms.fmin_l_bfgs_b", run_lbfgs)
    def fit_peer(max_iter: int) -> Any:
        # By default it standardizes the columns, which would change the problem.
        return LogisticRegression(
            solver="lbfgs",
            fit_intercept=False,
            max_iter=max_iter,
            tol=0,
            solver_kwargs={"normalize": False},
        ).fit(*peer_data)

    def is_qualified(model: Any) -> bool:
        return optimum.accepts(evaluate_objective(problem, model.coef_)[0])

    iteration_limits = arguments.peer_iterations
    max_iter = next(
        (count for count in iteration_limits if is_qualified(fit_peer(count))), iteration_limits[-1]
    )
    calls = {
        "swiftmargin": partial(LinearClassifier("logistic", fit_intercept=False).fit, X, y),
        "peer": partial(fit_peer, max_iter),
    }
    timing, peer_timing = time_alternately(calls, repeats=arguments.repeats).values()
    if not is_qualified(timing.result):
        raise SystemExit("The objective on the cluster is not within tol of the optimum.")
    prefix = "" if is_qualified(peer_timing.result) else "more than "
    print(
        f"\n{len(problem.y):,} rows of {source.get_label('imdb')}, logistic: "
        f"{timing.seconds:.2f} s in "
        f"{timing.result.result_.rounds} rounds, against {peer_timing.seconds:.2f} s for "
        f"{max_iter} iterations of dask-ml: {prefix}"
        f"{peer_timing.seconds / timing.seconds:.1f} times as fast"
    )


PARTS = {"rounds": report_rounds, "overhead": report_overhead, "dask-ml": report_dask_ml}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    Source.add_arguments(parser)
    parser.add_argument("--repeats", type=int, default=5, help="timed samples of each call")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--dataset", default="imdb", help="a text set, for the rounds")
    parser.add_argument("--rows", type=int, default=5000, help="how many of its rows to use")
    parser.add_argument(
        "--solvers", nargs="+", choices=["auto", "dual", "newton"], default=["auto", "newton"]
    )
    parser.add_argument("--blocks", nargs="+", type=int, default=[2, 8])
    parser.add_argument("--orders", nargs="+", choices=ORDERS, default=ORDERS)
    parser.add_argument("--peer-rows", type=int, default=5000, help="dask-ml is slow on all 50,000")
    parser.add_argument(
        "--peer-iterations",
        nargs="+",
        type=int,
        default=PEER_ITERATIONS,
        help="dask-ml gets the first of these limits that reaches the objective",
    )
    arguments = parser.parse_args()
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )
    with cluster, Client(cluster) as client:
        for part in arguments.parts:
            PARTS[part](client, Source.from_arguments(arguments), arguments)


if __name__ == "__main__":
    main()
