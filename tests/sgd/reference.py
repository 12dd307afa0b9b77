"""The paper's methods as NumPy loops, and the storage formats of a matrix."""

import math

import numpy as np
from scipy import sparse

import swiftmargin as sm
from tests.training.reference import LOSSES as LIBLINEAR_LOSSES

# The paper's losses, each with the factor that converts LIBLINEAR's scale to the paper's.
LOSSES = {"squared_hinge": 0.5, "squared": 0.5, "logistic": 1.0, "hinge": 1.0}


def get_loss_functions(loss):
    """Return the value and the derivative in the paper's scale, as functions of (score, y)."""
    scale, definition = LOSSES[loss], LIBLINEAR_LOSSES[loss]
    return (
        lambda score, y: scale * definition.compute_value(score, y),
        lambda score, y: scale * definition.compute_slope(score, y),
    )


def convert_to_int64_csr(X):
    matrix = sparse.csr_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


def convert_to_noncanonical_csr(X):
    """Store every entry, zeros included, in descending order and as eight duplicates."""
    n_rows, n_columns = X.shape
    columns = np.tile(np.arange(n_columns)[::-1], 8 * n_rows)
    values = np.tile(X[:, ::-1] / 8, 8).ravel()
    return sparse.csr_array((values, columns, np.arange(n_rows + 1) * 8 * n_columns), shape=X.shape)


def copy_read_only(X):
    copy = X.copy()
    copy.flags.writeable = False
    return copy


LAYOUTS = {
    "dense": np.asarray,
    "dense32": lambda X: X.astype(np.float32),
    "csr": sparse.csr_array,
    "csr32": lambda X: sparse.csr_matrix(X, dtype=np.float32),
    "csr_int64": convert_to_int64_csr,
    "csr32_int64": lambda X: convert_to_int64_csr(X.astype(np.float32)),
    "csc": sparse.csc_array,
    "coo": sparse.coo_array,
    "fortran": np.asfortranarray,
    "read_only": copy_read_only,
    "noncanonical": convert_to_noncanonical_csr,
}


def make_small_data(n_rows=40, n_columns=21, seed=0):
    """Half zeros and one empty row, with values that float32 represents exactly."""
    rng = np.random.default_rng(seed)
    X = rng.integers(-32, 33, (n_rows, n_columns)) / 64 * (rng.random((n_rows, n_columns)) < 0.5)
    X[3] = 0
    return X, rng.choice([-1.0, 1.0], n_rows)


def make_objective(X, y, loss="squared_hinge", **constants):
    value, derivative = get_loss_functions(loss)
    return sm.Objective(
        lambda w, rows: value(X[rows] @ w, y[rows]).mean(),
        lambda w, rows: derivative(X[rows] @ w, y[rows]) @ X[rows] / len(rows),
        n_samples=len(y),
        n_parameters=X.shape[1],
        **constants,
    )


def run_reference_sgd(
    X, y, passes, *, step, loss="squared_hinge", rho=None, mu=None, average=False, batch_size=1,
    restart=None, coef_init=None,
):  # fmt: skip
    """Equations 3 to 5, or SGD without rho, over the rows in order."""
    value, derivative = get_loss_functions(loss)
    w = np.zeros(X.shape[1]) if coef_init is None else coef_init
    v, total, t = w, 0.0, 0.0
    use_line_search, eta = (True, 1.0) if step == "line_search" else (False, step)
    n_steps = passes * len(y) // batch_size
    rho = rho and 1 + (rho - 1) / batch_size
    for k in range(n_steps):
        if restart and k * batch_size % (restart * len(y)) == 0:
            v, t = w, 0.0
        if rho is None:
            alpha, beta, gamma = 0.0, 1.0, 1.0
        elif mu:
            q = math.sqrt(mu * eta / rho)
            alpha, beta, gamma = q / (1 + q), 1 - q, 1 / (rho * q)
        else:
            t = (1 + math.sqrt(1 + 4 * t * t)) / 2
            alpha, beta, gamma = 1 / t, 1.0, t / rho
        rows = np.arange(k * batch_size, (k + 1) * batch_size) % len(y)
        A, b = X[rows], y[rows]
        zeta = alpha * v + (1 - alpha) * w
        g = derivative(A @ zeta, b) @ A / batch_size
        while use_line_search and (
            value(A @ (zeta - eta * g), b).mean() > value(A @ zeta, b).mean() - eta * (g @ g) / 2
        ):
            eta /= 2
        w, v = zeta - eta * g, beta * v + (1 - beta) * zeta - gamma * eta * g
        total = total + w
    return total / n_steps if average else w
