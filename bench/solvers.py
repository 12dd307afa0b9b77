"""Adapters that give each library the same objective, and the settings to try for each."""

import ctypes
import os
from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_matrix
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from bench import older_peers
from bench.generated import Matrix
from bench.older_peers import MAX_ITERATIONS
from bench.remote import RemoteObject
from bench.workloads import Problem

SWIFTMARGIN = "swiftmargin"
LIBLINEAR = "liblinear-multicore"
SKLEARN = "scikit-learn"
INTERPRETER_VARIABLE = "BENCH_PEER_PYTHON"
MAX_CHOLESKY_COLUMNS = 4000
# LIBLINEAR's -s. Of the dual solvers only the squared hinge's is multithreaded.
LIBLINEAR_SOLVERS = {
    "squared_hinge": {"primal": 2, "dual": 1},
    "logistic": {"primal": 0, "dual": 7},
    "squared": {"primal": 11, "dual": 12},
}


@dataclass(frozen=True)
class Setting:
    """One way to call one library. None leaves the choice to the library."""

    library: str
    solver: str
    threads: int | None = None
    tol: float | None = None

    def __str__(self) -> str:
        threads = f", {self.threads} thread{'s' * (self.threads > 1)}" if self.threads else ""
        return f"{self.library} {self.solver}{threads}" + (
            f", tol {self.tol:g}" if self.tol else ""
        )


def _fit_swiftmargin(setting: Setting, problem: Problem, X: Matrix, **options: Any) -> Any:
    import swiftmargin

    options = {"fit_intercept": False} | ({"tol": setting.tol} if setting.tol else {}) | options
    solver_class = (
        swiftmargin.LinearRegressor if problem.loss == "squared" else swiftmargin.LinearClassifier
    )
    return solver_class(loss=problem.loss, C=problem.C, solver=setting.solver, **options).fit(
        X, problem.y
    )


def _fit_liblinear(setting: Setting, problem: Problem, X: Matrix) -> Any:
    from liblinear.liblinearutil import train  # type: ignore[import-untyped]

    flags = f"-q -s {LIBLINEAR_SOLVERS[problem.loss][setting.solver]} -c {problem.C} -p 0"
    threads = f"-m {setting.threads}" if setting.threads != 1 else ""
    return train(problem.y, X, f"{flags} -e {setting.tol} {threads}")


def _fit_sklearn(setting: Setting, problem: Problem, X: Matrix) -> Any:
    common = {
        "tol": setting.tol,
        "max_iter": MAX_ITERATIONS,
        "fit_intercept": False,
        "random_state": 0,
    }
    dual = setting.solver == "dual"
    if problem.loss == "squared_hinge":
        model = LinearSVC(C=problem.C, dual=dual, **common)
    elif problem.loss == "logistic":
        # scikit-learn 1.12 drops its liblinear solver. Until then it is among the fastest.
        is_liblinear = setting.solver in ("primal", "dual")
        solver_options = (
            {"solver": "liblinear", "dual": dual} if is_liblinear else {"solver": setting.solver}
        )
        model = LogisticRegression(alpha=1 / problem.C, **solver_options, **common)
        if problem.n_outputs > 1:  # Its own multiclass fit is multinomial.
            model = OneVsRestClassifier(model)
    else:
        model = Ridge(alpha=1 / (2 * problem.C), solver=setting.solver, **common)
    return model.fit(X, problem.y)


# Keyed by the name of each library's distribution.
_FIT_FUNCTIONS: dict[str, Callable[..., Any]] = {
    SWIFTMARGIN: _fit_swiftmargin,
    LIBLINEAR: _fit_liblinear,
    SKLEARN: _fit_sklearn,
}
PEERS = (LIBLINEAR, SKLEARN, *older_peers.MODELS)


def _start_older_peers() -> RemoteObject:
    return RemoteObject([os.environ[INTERPRETER_VARIABLE], "-I"], Path(older_peers.__file__))


@cache
def get_peer_versions() -> dict[str, str]:
    """Return the version of each peer that is installed."""
    versions = older_peers.get_installed_versions(LIBLINEAR, SKLEARN)
    if INTERPRETER_VARIABLE in os.environ:
        versions |= _start_older_peers().call("get_versions")
    return versions


def list_candidates(problem: Problem) -> list[Setting]:
    """Return each installed peer's solvers and thread counts, those likely to be fastest first."""
    n_rows, n_columns = problem.X.shape
    formulations = ("primal", "dual") if n_rows >= n_columns else ("dual", "primal")
    serial = {
        "squared_hinge": formulations,
        "logistic": (*formulations, "sag"),
        "squared": ("sag",),
    }
    # Ridge factorizes the smaller of the two Gram matrices.
    has_cholesky = min(n_rows, n_columns) <= MAX_CHOLESKY_COLUMNS
    threaded = {
        "squared_hinge": (),
        "logistic": ("lbfgs", "newton-cg", "newton-cd")
        + ("newton-cholesky", "newton-cd-gram") * (n_columns <= MAX_CHOLESKY_COLUMNS),
        "squared": ("cholesky",) * has_cholesky + ("sparse_cg", "lsqr"),
    }
    is_squared_hinge = problem.loss == "squared_hinge"
    liblinear_threads = {"primal": (2, 1), "dual": (1, 2) if is_squared_hinge else (1,)}
    table = [
        *((LIBLINEAR, formulation, liblinear_threads[formulation]) for formulation in formulations),
        *((SKLEARN, solver, (2, 1)) for solver in threaded[problem.loss]),
        *((SKLEARN, solver, (1,)) for solver in serial[problem.loss]),
        *(
            ("snapml", formulation, (2, 1))
            for formulation in (("dual",) if is_squared_hinge else formulations)
        ),
        *(("cyanure", solver, (2, 1)) for solver in ("qning-miso", "catalyst-miso", "miso")),
    ]
    installed = set(get_peer_versions())
    if problem.y.ndim == 2:
        installed &= {SKLEARN}  # The others take one target at a time.
    return [
        Setting(library, solver, threads)
        for library, solver, counts in table
        if library in installed
        for threads in counts
    ]


class BenchmarkedSolver:
    """A setting bound to a problem. Only ``fit``, the library's whole public call, is timed."""

    def __init__(self, setting: Setting, problem: Problem, **options: Any) -> None:
        self.setting, self.problem, self.options = setting, problem, options
        # LIBLINEAR's wrapper reads any other input by a Python loop over the entries.
        self.input = csr_matrix(problem.X) if setting.library == LIBLINEAR else problem.X
        self.X = self.input

    def prepare(self) -> None:
        """Reset the process state and the input that earlier fits may have changed."""
        # LIBLINEAR sets OpenMP's thread count for the whole process.
        threadpool_limits(self.setting.threads or joblib.cpu_count())
        if self.setting.library == LIBLINEAR:
            ctypes.CDLL(None).srand(1)  # LIBLINEAR shuffles with rand(), and has no seed option.
        is_unsorted = isinstance(self.input, csr_matrix) and not self.input.has_sorted_indices
        if is_unsorted and self.setting.library != SWIFTMARGIN:
            self.X = self.input.copy()  # Some peers sort their input in place.

    def fit(self) -> Any:
        fit = _FIT_FUNCTIONS[self.setting.library]
        return fit(self.setting, self.problem, self.X, **self.options)

    def get_coef(self, model: Any) -> NDArray[np.floating]:
        """Return the model's weights, a row for each output."""
        if isinstance(model, OneVsRestClassifier):
            return np.vstack([estimator.coef_ for estimator in model.estimators_])
        if self.setting.library != LIBLINEAR:
            return np.asarray(model.coef_)
        shape = (model.nr_feature, self.problem.n_outputs)
        weights = np.ctypeslib.as_array(model.w, shape).T.copy()
        if self.problem.loss == "squared":
            return weights
        labels = model.get_labels()  # In order of first appearance; the first is the positive one.
        return weights[np.argsort(labels)] if len(labels) > 2 else weights * (2 * labels[0] - 1)


class RemoteSolver:
    """A BenchmarkedSolver for a peer that runs in another Python interpreter."""

    def __init__(self, setting: Setting, problem: Problem) -> None:
        self._fields, self._remote = astuple(setting), _load_remote_problem(problem)

    def prepare(self) -> None:
        self._remote.call("prepare", *self._fields)

    def fit(self) -> None:
        self._remote.call("fit", *self._fields)

    def get_coef(self, _: None) -> NDArray[np.floating]:
        return self._remote.call("get_coef", *self._fields)


@lru_cache(maxsize=1)
def _load_remote_problem(problem: Problem) -> RemoteObject:
    remote = _start_older_peers()
    remote.call("load", problem.X, problem.y, problem.loss, problem.C)
    return remote


def create_solver(setting: Setting, problem: Problem) -> BenchmarkedSolver | RemoteSolver:
    solver_class = RemoteSolver if setting.library in older_peers.MODELS else BenchmarkedSolver
    return solver_class(setting, problem)
