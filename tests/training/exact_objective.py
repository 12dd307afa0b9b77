"""The penalized objective in 250-digit decimal arithmetic, which is exact for these tests."""

import decimal
from decimal import Decimal

import numpy as np
from scipy import sparse

EXACT_CONTEXT = decimal.Context(prec=250)
# Bounds the relative error of `compute_softplus`, the only step done in longdouble.
EVALUATION_ERROR = 200 * float(np.finfo(np.longdouble).eps)


def to_decimal(values):
    """Return an object array of Decimal. Conversion from float32 and float64 is exact."""
    values = np.asarray(values)
    if values.dtype == np.longdouble:
        leading = values.astype(float)
        with decimal.localcontext(EXACT_CONTEXT):
            return to_decimal(leading) + to_decimal((values - leading).astype(float))
    return np.frompyfunc(Decimal, 1, 1)(values.astype(object))


def to_longdouble(values):
    return np.array([f"{value:.21e}" for value in values], dtype=np.longdouble)


def compute_softplus(values):
    """Return log(1 + exp(values)) in the type of ``values``."""
    if values.dtype == object:
        return to_decimal(np.logaddexp(0, to_longdouble(values)))
    return np.logaddexp(0, values)


def compute_half_deviance(scores, y):
    """Return exp(s) - y s + y log y - y in the type of ``scores``. exp(s) is at most exp(700)."""
    if scores.dtype != object:
        return np.exp(np.minimum(scores, 700)) - y * (1 + scores - np.log(np.where(y > 0, y, 1)))
    with decimal.localcontext(prec=70):
        rates = np.array([min(score, Decimal(700)).exp() for score in scores])
        log_targets = np.array([target.ln() if target else 0 for target in y])
    return rates - y * (1 + scores - log_targets)


class ExactObjective:
    """``sum(penalties * z^2 / 2 + l1_weights * |z|) + sum(costs * loss(A z, y))`` for an estimator.

    z is w followed by b, and A is X followed by a column of ones; without an intercept they are w
    and X. Rows of weight 0 are dropped. Attributes named ``exact_*`` hold Decimal, others float64.
    """

    def __init__(self, loss, model, X, y, weights):
        weights = np.broadcast_to(weights, len(y)).astype(float)
        rows = weights > 0
        X = (X.toarray() if sparse.issparse(X) else X)[rows].astype(float)
        self.loss, self.parameters = loss, loss.get_parameters(model)
        self.n_features = X.shape[1]
        self.has_free_intercept = model.fit_intercept and model.intercept_scaling is None
        self.A = np.column_stack([X, np.ones(len(X))]) if model.fit_intercept else X
        self.y = y[rows].astype(float)
        self.exact_A, self.exact_y = to_decimal(self.A), to_decimal(self.y)
        with decimal.localcontext(EXACT_CONTEXT):
            exact_weights = to_decimal(weights[rows])
            self.exact_costs = Decimal(model.C) * exact_weights
            self.exact_penalties = to_decimal(np.ones(self.A.shape[1]))
            if model.get_params().get("standardize"):
                mean = exact_weights @ self.exact_A / exact_weights.sum()
                variances = exact_weights @ (self.exact_A - mean) ** 2 / exact_weights.sum()
                self.exact_penalties = np.where(np.ptp(self.A, axis=0) > 0, variances, Decimal(1))
            if model.fit_intercept:
                self.exact_penalties[-1] = 1 / Decimal(model.intercept_scaling or "inf") ** 2
            l1_ratio = Decimal(model.l1_ratio)
            self.exact_l1_weights = l1_ratio * np.sqrt(self.exact_penalties)
            self.exact_penalties *= 1 - l1_ratio
        self.l1_weights = self.exact_l1_weights.astype(float)
        self.costs = self.exact_costs.astype(float)
        self.penalties = self.exact_penalties.astype(float)

    def evaluate(self, coef, intercept):
        """Return the objective of a fitted model, as a Decimal."""
        has_intercept = self.A.shape[1] > self.n_features
        assert has_intercept or intercept == 0
        return self.evaluate_point(to_decimal(np.append(coef, [intercept] * has_intercept)))

    def evaluate_point(self, z):
        """Return the objective at an array z of Decimal."""
        parameters = {name: Decimal(value) for name, value in self.parameters.items()}
        with decimal.localcontext(EXACT_CONTEXT):
            values = self.loss.compute_value(self.exact_A @ z, self.exact_y, **parameters)
            penalty = self.exact_penalties @ (z * z) / 2 + self.exact_l1_weights @ abs(z)
            return penalty + self.exact_costs @ values
