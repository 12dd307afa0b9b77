"""The peers of ``bench.l1`` and ``bench.regression``, behind a ``RemoteObject``.

Python 3.12 also runs this file, so it imports nothing from this project. Each function fits the
objective of docs/estimators.md without an intercept, and returns a row of weights for each C.
"""

import ctypes
import signal
import time
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

MAX_ITERATIONS = 100_000
Problem = SimpleNamespace
"""Has the fields of ``bench.peer_comparison.Problem``."""


def _get_alphas(problem: Problem) -> Any:
    """Convert each C to alpha. The peers minimize the mean loss, and halve the squared loss."""
    return 1 / (problem.Cs * problem.weights.sum() * (2 if problem.loss == "squared" else 1))


def _to_column_major(X: Any) -> Any:
    return X.tocsc() if sparse.issparse(X) else np.asfortranarray(X)


def _fit_skglm(problem: Problem, tol: float, threads: int) -> Any:
    from skglm import GeneralizedLinearEstimator, datafits, penalties, solvers

    is_logistic = problem.loss == "logistic"
    datafit = datafits.Logistic() if is_logistic else datafits.Quadratic()
    solver_class = solvers.ProxNewton if is_logistic else solvers.AndersonCD
    solver = solver_class(max_iter=1000, fit_intercept=False, warm_start=True)
    X, model = _to_column_major(problem.X), GeneralizedLinearEstimator(datafit, None, solver)
    coefs = np.zeros((len(problem.Cs), X.shape[1]))
    for coef, alpha in zip(coefs, _get_alphas(problem), strict=True):
        model.penalty, solver.tol = penalties.L1(alpha), tol * alpha
        coef[:] = model.fit(X, problem.y).coef_.ravel()
    return coefs


def _fit_celer(problem: Problem, tol: float, threads: int) -> Any:
    from celer import celer_path

    X, options = _to_column_major(problem.X), {"tol": tol, "max_iter": 1000}
    if problem.loss == "logistic":
        path = celer_path(X, problem.y, "logreg", alphas=1 / problem.Cs, use_PN=True, **options)
        return path[1].T
    return celer_path(X, problem.y, "lasso", alphas=_get_alphas(problem), prune=1, **options)[1].T


def _fit_adelie(problem: Problem, tol: float, threads: int) -> Any:
    import adelie

    is_logistic = problem.loss == "logistic"
    wrap = adelie.matrix.sparse if sparse.issparse(problem.X) else adelie.matrix.dense
    return adelie.grpnet(
        wrap(_to_column_major(problem.X), n_threads=threads),
        adelie.glm.binomial((problem.y + 1) / 2) if is_logistic else adelie.glm.gaussian(problem.y),
        lmda_path=_get_alphas(problem),
        intercept=False,
        early_exit=False,
        tol=tol,
        irls_tol=tol,
        max_iters=100 * MAX_ITERATIONS,
        n_threads=threads,
        progress_bar=False,
    ).betas


def _fit_sklearn(problem: Problem, tol: float, threads: int) -> Any:
    from sklearn.linear_model import LogisticRegression, lasso_path

    X, y, options = problem.X, problem.y, {"tol": tol, "max_iter": MAX_ITERATIONS}
    if problem.loss == "squared":
        return lasso_path(X, y, alphas=_get_alphas(problem), **options)[1].T
    solver = "newton-cd-gram" if X.shape[1] < 1000 else "newton-cd"
    model = LogisticRegression(
        alpha=1 / problem.Cs[0], l1_ratio=1, solver=solver, fit_intercept=False, **options
    )
    return model.fit(X, y).coef_


def _create_sklearn_poisson(solver: str) -> Callable[[Problem, float, int], Any]:
    def fit_poisson(problem: Problem, tol: float, threads: int) -> Any:
        from sklearn.linear_model import PoissonRegressor

        options = {"solver": solver, "tol": tol, "max_iter": MAX_ITERATIONS}
        model = PoissonRegressor(alpha=_get_alphas(problem)[0], fit_intercept=False, **options)
        return model.fit(problem.X, problem.y, problem.weights).coef_[None]

    return fit_poisson


def _fit_glum(problem: Problem, tol: float, threads: int) -> Any:
    from glum import GeneralizedLinearRegressor

    model = GeneralizedLinearRegressor(
        family="poisson", alpha=_get_alphas(problem)[0], fit_intercept=False, gradient_tol=tol
    )
    return model.fit(problem.X, problem.y, problem.weights).coef_[None]


def _fit_rehline(problem: Problem, tol: float, threads: int) -> Any:
    from rehline import plqERM_Ridge

    name, key = {
        "quantile": ("QR", "qt"),
        "huber": ("huber", "tau"),
        "epsilon_insensitive": ("svr", "epsilon"),
    }[problem.loss]
    C = problem.Cs[0] * (2 if name == "huber" else 1)  # Its Huber loss is half of ours.
    loss = {"name": name, key: problem.parameter}
    model = plqERM_Ridge(loss=loss, C=C, tol=tol, max_iter=MAX_ITERATIONS)
    return model.fit(problem.X, problem.y).coef_[None]


def _fit_liblinear(problem: Problem, tol: float, threads: int) -> Any:
    from liblinear.liblinearutil import train

    ctypes.CDLL(None).srand(1)  # LIBLINEAR shuffles with rand(), and has no seed option.
    C = problem.Cs[0]
    flags = {
        "logistic": f"-s 6 -c {C}",
        "squared_hinge": f"-s 5 -c {C}",
        "epsilon_insensitive": f"-s 13 -c {C} -p {problem.parameter}",
        "quantile": f"-s 13 -c {C / 2} -p 0",  # Only the median.
    }[problem.loss] + (f" -m {threads}" if threads > 1 else "")
    model = train(problem.y, sparse.csr_matrix(problem.X), f"-q -e {tol} {flags}")
    sign = 1 if model.is_regression_model() else model.get_labels()[0]
    return sign * np.ctypeslib.as_array(model.w, (1, model.nr_feature))


FIT_FUNCTIONS = {
    "skglm": _fit_skglm,
    "celer": _fit_celer,
    "adelie": _fit_adelie,
    "scikit-learn": _fit_sklearn,
    "scikit-learn newton-cholesky": _create_sklearn_poisson("newton-cholesky"),
    "scikit-learn lbfgs": _create_sklearn_poisson("lbfgs"),
    "glum": _fit_glum,
    "rehline": _fit_rehline,
    "liblinear-multicore": _fit_liblinear,
}
"""Each key starts with the name of a distribution."""


class Server:
    def get_version(self, peer: str) -> str:
        return metadata.version(peer.split()[0])

    def load(self, directory: str, peer: str) -> None:
        """Read the problem, and fit a sample of its rows to import and compile the peer."""
        with np.load(Path(directory, "problem.npz")) as arrays:
            fields = {key: value if value.ndim else value.item() for key, value in arrays.items()}
        if "X" not in fields:
            fields["X"] = sparse.load_npz(Path(directory, "X.npz"))
        self._problem, self._fit = Problem(**fields), FIT_FUNCTIONS[peer]
        step = len(fields["y"]) // 100
        sample = {key: fields[key][::step].copy() for key in ("X", "y", "weights")}
        # At this C the weights are not zero, so all kernels run.
        sample |= {"X": sample["X"][:, :5000].copy(), "Cs": step * fields["Cs"][-1:]}
        self._fit(Problem(**fields | sample), 1e-2, 1)

    def set_thread_count(self, threads: int) -> None:
        self._threads = threads
        threadpool_limits(threads)

    def fit(self, tol: float, max_cpu_seconds: float = 0.0) -> float:
        """Return the CPU seconds. Beyond a positive limit, SIGPROF ends this process."""
        self._coefs, start = None, time.process_time()
        signal.setitimer(signal.ITIMER_PROF, max_cpu_seconds)
        self._coefs = self._fit(self._problem, tol, self._threads)
        signal.setitimer(signal.ITIMER_PROF, 0)
        return time.process_time() - start

    def pop_coefs(self) -> Any:
        coefs, self._coefs = sparse.csr_matrix(self._coefs), None
        return coefs
