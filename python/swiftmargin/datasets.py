"""The data of the paper's experiments: separable points, and RBF features."""

import numpy as np
from scipy import special
lazy from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
lazy from sklearn.utils import check_array

from swiftmargin._validation.arrays import Floats, MatrixLike
from swiftmargin._validation.parameters import Seed, check_integer, check_number, resolve_seed

__all__ = ["make_separable", "median_bandwidth", "rbf_features"]

_BANDWIDTH_ROWS = 1000


def make_separable(
    n_samples: int = 8000, n_features: int = 100, *, margin: float = 0.1, random_state: Seed = 0
) -> tuple[Floats, Floats]:
    """Draw unit-norm rows that a hyperplane through the origin separates by at least ``margin``.

    The rows are uniform on the part of the sphere where ``|u . x| >= margin``, for a random unit
    vector u. The running time does not depend on the margin.

    Parameters
    ----------
    n_samples : int, default=8000
    n_features : int, default=100
        At least 2.
    margin : float, default=0.1
        From 0 to 1.
    random_state : int, Generator, RandomState or None, default=0

    Returns
    -------
    X : ndarray of shape (n_samples, n_features)
    y : ndarray of shape (n_samples,)
        The sign of ``u . x``, as -1.0 or 1.0.
    """
    n_samples = check_integer("n_samples", n_samples)
    n_features = check_integer("n_features", n_features, low=2)
    margin = check_number("margin", margin, high=1.0)
    rng = np.random.default_rng(resolve_seed(random_state))
    normal = rng.standard_normal(n_features)
    normal /= np.linalg.norm(normal)

    # On the sphere, 1 - (u . x)^2 has a beta distribution. Inverting its CDF avoids rejection
    # sampling, whose acceptance rate vanishes at a large margin.
    shape = (n_features - 1) / 2
    max_squared_sine = 1 - margin**2
    quantiles = 1 - rng.random(n_samples)
    cdf_limit = special.betainc(shape, 0.5, max_squared_sine)
    if cdf_limit > 1e-280:
        squared_sines = np.minimum(
            special.betaincinv(shape, 0.5, cdf_limit * quantiles), max_squared_sine
        )
    else:  # The CDF underflows, so use its asymptotic form.
        squared_sines = max_squared_sine * quantiles ** (1 / shape)

    y = rng.choice(np.array([-1.0, 1.0]), n_samples)
    X = rng.standard_normal((n_samples, n_features))
    X -= np.outer(X @ normal, normal)
    X *= (np.sqrt(squared_sines) / np.linalg.norm(X, axis=1))[:, np.newaxis]
    X += np.outer(y * np.sqrt(1 - squared_sines), normal)
    return X, y


def median_bandwidth(X: MatrixLike) -> float:
    """Return the median distance between distinct rows, among 1000 evenly spaced rows of ``X``."""
    rows = check_array(X, accept_sparse="csr", input_name="X")
    distances = euclidean_distances(rows[:: -(-rows.shape[0] // _BANDWIDTH_ROWS)])
    if not distances.any():
        raise ValueError(
            "Cannot choose a bandwidth: all rows are identical. Pass bandwidth explicitly."
        )
    return float(np.median(distances[distances > 0]))


def rbf_features(
    X: MatrixLike, centres: MatrixLike | None = None, *, bandwidth: float | None = None
) -> Floats:
    """Return ``exp(-|x - c|^2 / (2 * bandwidth^2))`` for each row x and each center c.

    Standardize the columns first, or the one of largest scale dominates every distance.

    Parameters
    ----------
    X : array or sparse matrix of shape (n_samples, n_features)
    centres : array or sparse matrix of shape (n_centers, n_features), optional
        By default ``X``. For test rows, give the training rows.
    bandwidth : float, optional
        By default `median_bandwidth` of ``centres``.

    Returns
    -------
    ndarray of shape (n_samples, n_centers)
        In float32 if the inputs are.
    """
    if bandwidth is None:
        bandwidth = median_bandwidth(X if centres is None else centres)
    bandwidth = check_number("bandwidth", bandwidth, low=1e-150, high=1e150)
    features: Floats = rbf_kernel(X, centres, gamma=0.5 / bandwidth**2)
    return features
