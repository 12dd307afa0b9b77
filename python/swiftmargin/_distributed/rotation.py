"""The change of variables in which ADMM sees dominant columns, such as prices or timestamps.

ADMM's metrics are diagonal, so it converges slowly in columns that are correlated with each other
or with the intercept. Their centered principal components are not. The rotation is orthogonal in
the penalty's norm, so the problem stays the same.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from swiftmargin._validation.arrays import Floats, Integers, MatrixLike, is_sparse


class ColumnRotation(NamedTuple):
    """Replaces ``X[:, columns]`` by ``(X[:, columns] - means) @ axes``."""

    columns: Integers
    means: Floats
    axes: Floats

    @classmethod
    def from_factor(
        cls, columns: Integers, means: Floats, factor: Floats, penalties: Floats
    ) -> ColumnRotation:
        """``factor @ factor.T`` is the columns' covariance plus ``diag(penalties)``."""
        scales = np.sqrt(penalties)
        directions = np.linalg.svd(factor / scales[:, None]).U
        return cls(columns, means, directions / scales[:, None] * scales)

    def rotate_rows(self, X: MatrixLike) -> MatrixLike:
        """Return a float64 copy of ``X`` in the new variables."""
        X = sparse.csr_array(X) if is_sparse(X) else np.asarray(X, np.float64)
        count, width = len(self.columns), X.shape[1]
        selector = sparse.csr_array(
            (np.ones(count), (np.arange(count), self.columns)), shape=(count, width)
        )
        values = X @ selector.T
        components = (values - self.means) @ self.axes
        return X - values @ selector + sparse.csr_array(components) @ selector

    def restore_model(self, model: Floats) -> Floats:
        """Convert weights, followed by the intercept, to the original variables."""
        restored = model.copy()
        restored[self.columns] = self.axes @ model[self.columns]
        restored[-1] -= self.means @ restored[self.columns]
        return restored
