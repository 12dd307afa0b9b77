"""Single fits with a timeout. They run in a child process, as peers cannot be interrupted."""

import math
import multiprocessing
import pickle
import tempfile
import warnings
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Self

import numpy as np
from scipy.sparse import csr_matrix, issparse

from bench.objective import evaluate_objective
from bench.solvers import BenchmarkedSolver, Setting, create_solver
from bench.timing import time_once
from bench.workloads import Problem

# A fit shorter than this has a noisy time, so it runs twice and the minimum is used.
NOISY_SECONDS = 0.25


@dataclass(frozen=True)
class Trial:
    """One fit. If it did not finish, ``seconds`` is the timeout that it exceeded."""

    seconds: float
    finished: bool = False
    value: float = math.inf
    bound: float = 0.0
    error: str | None = None


def _warm_up(setting: Setting, problem: Problem) -> None:
    """Trigger imports and just-in-time compilation on a tiny problem of the same types."""
    X = np.tile(np.eye(2, dtype=problem.X.dtype), (16, 1))
    y = (np.arange(len(X)) % 2).astype(problem.y.dtype)
    tiny_problem = replace(problem, X=csr_matrix(X) if issparse(problem.X) else X, y=y, C=1.0)
    BenchmarkedSolver(replace(setting, tol=0.1), tiny_problem).fit()


def _run_trial(connection: Connection, setting: Setting, problem: Problem) -> Trial:
    solver = create_solver(setting, problem)
    if isinstance(solver, BenchmarkedSolver):
        _warm_up(setting, problem)
    solver.prepare()
    connection.send("started")
    seconds, model = time_once(solver.fit)
    connection.send("fitted")
    if seconds < NOISY_SECONDS:
        solver.prepare()
        seconds = min(seconds, time_once(solver.fit)[0])
    return Trial(seconds, True, *evaluate_objective(problem, solver.get_coef(model)))


def _serve_trials(connection: Connection, problem_path: Path) -> None:
    warnings.simplefilter("ignore")  # Loose tolerances are tried on purpose.
    with problem_path.open("rb") as file:
        problem = pickle.load(file)
    while True:
        setting = connection.recv()
        try:
            connection.send(_run_trial(connection, setting, problem))
        except EOFError:  # A remote peer crashed, so this process must be replaced too.
            return
        except Exception as error:  # A library's error is reported as the trial's result.
            connection.send(Trial(0.0, error=f"{type(error).__name__}: {error}"))


class TrialRunner:
    """Keeps a child process with the problem loaded, and restarts it after each timeout."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._directory = tempfile.TemporaryDirectory()
        self._child: BaseProcess | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self._directory.cleanup()

    def run(self, setting: Setting, timeout: float) -> Trial:
        if self._child is None:
            self._start()
        self._connection.send(setting)
        try:
            while not isinstance(message := self._connection.recv(), Trial):
                if message == "started" and not self._connection.poll(timeout):
                    self._stop()
                    return Trial(timeout)
        except EOFError:
            self._stop()
            return Trial(0.0, error="the process crashed")
        return message

    def _start(self) -> None:
        problem_path = Path(self._directory.name) / "problem.pickle"
        if not problem_path.exists():
            with problem_path.open("wb") as file:
                pickle.dump(self._problem, file, protocol=pickle.HIGHEST_PROTOCOL)
        # A fork of this process would hang in OpenMP; the fork server has never run a fit.
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload([__name__, "liblinear.liblinearutil"])
        self._connection, child_connection = context.Pipe()
        self._child = context.Process(
            target=_serve_trials, args=(child_connection, problem_path), daemon=True
        )
        self._child.start()
        child_connection.close()

    def _stop(self) -> None:
        if self._child is not None:
            self._child.kill()
            self._child.join()
            self._connection.close()
            self._child = None
