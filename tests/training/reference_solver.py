"""Upper bounds on the minimum of an ``ExactObjective``, by algorithms that the core does not use.

Every candidate is evaluated exactly, so an inaccurate solve can only loosen the bound. Iterates
and residuals are longdouble; only the steps are solved in float64.
"""

import decimal

import numpy as np
from scipy.linalg import qr, solve_triangular

from .exact_objective import EXACT_CONTEXT, to_decimal

MAX_ITERATIONS = 150
RELATIVE_TOLERANCE = 1e-13


def find_upper_bound(objective):
    """Return the lowest exact objective among the candidates, as a Decimal."""
    centered = CenteredProblem(objective)
    solve = _run_interior_point if objective.loss.build_pieces else _run_newton
    if objective.l1_weights.any() and solve is _run_newton:
        solve = _run_barrier_method
    with np.errstate(all="ignore"), decimal.localcontext(EXACT_CONTEXT):
        iterates = [np.zeros(centered.A.shape[1], np.longdouble), *solve(centered)]
        best = centered.to_exact_point(min(iterates, key=centered.evaluate))
        # On separable data, a slightly larger model removes violations due to rounding.
        candidates = [best, best * decimal.Decimal(1 + 1e-11), _solve_ridge(objective, centered)]
        if len(centered.A) <= len(best):
            candidates.append(_solve_interpolation(objective, centered, best))
        return min(map(objective.evaluate_point, candidates))


class CenteredProblem:
    """The objective in longdouble, with a free intercept absorbing the column means."""

    def __init__(self, objective):
        self.loss, self.parameters = objective.loss, objective.parameters
        self.costs, self.penalties = objective.costs, objective.penalties
        self.l1_weights = objective.l1_weights
        self.means = np.zeros(objective.A.shape[1])
        if objective.has_free_intercept:
            self.means[:-1] = np.median(objective.A[:, :-1], axis=0)
        self.A = objective.A.astype(np.longdouble) - self.means
        self.y = objective.y.astype(np.longdouble)

    def evaluate(self, z):
        """Return the objective at z, or at each row of z."""
        values = self.loss.compute_value(z @ self.A.T, self.y, **self.parameters)
        return z**2 @ self.penalties / 2 + abs(z) @ self.l1_weights + values @ self.costs

    def to_exact_point(self, z):
        point = to_decimal(z)
        point[-1] -= to_decimal(self.means) @ point
        return point

    def factorize(self, rows, curvatures):
        """Return a function of (z, residuals) that gives the step d minimizing

            sum(penalties * (z + d)^2) + sum(curvatures * (rows @ d - residuals)^2).

        Householder QR with sorted rows and pivoted columns is stable for any spread of weights.
        """
        row_scales, column_scales = np.sqrt(curvatures), np.sqrt(self.penalties)
        stacked = np.vstack([row_scales[:, None] * rows, np.diag(column_scales)]).astype(float)
        order = np.argsort(-abs(stacked).max(axis=1))
        Q, R, pivots = qr(stacked[order], mode="economic", pivoting=True, check_finite=False)
        R[np.diag_indices_from(R)] += np.diag(R) == 0  # An intercept without curvature.

        def solve(z, residuals):
            right_side = np.concatenate([row_scales * residuals, -column_scales * z])
            step = np.empty(len(z))
            step[pivots] = solve_triangular(
                R, right_side[order].astype(float) @ Q, check_finite=False
            )
            return step

        return solve


def _solve_ridge(objective, centered):
    """Ridge regression, refined with exact residuals: at large C, the minimum-norm interpolant."""
    solve = centered.factorize(centered.A, 2 * centered.costs)
    point = to_decimal(np.zeros(centered.A.shape[1]))
    for _ in range(3):
        residuals = (objective.exact_y - objective.exact_A @ point).astype(float)
        point = point + centered.to_exact_point(solve(point.astype(float), residuals))
    return point


def _solve_interpolation(objective, centered, approximation):
    """The minimum-norm model without residuals, which is optimal at large C even with a kink."""
    targets = objective.exact_y
    if objective.loss.name == "poisson":  # A zero count keeps its score from `approximation`.
        pairs = zip(targets, objective.exact_A @ approximation, strict=True)
        targets = np.array([y.ln(decimal.Context(prec=70)) if y else score for y, score in pairs])
    solve = centered.factorize(centered.A, np.full(len(targets), 1e120))
    origin = np.zeros(len(approximation))
    point = to_decimal(origin)
    for _ in range(6):
        residuals = (targets - objective.exact_A @ point).astype(float)
        point = point + centered.to_exact_point(np.nan_to_num(solve(origin, residuals)))
    return point


def _differentiate_loss(problem, z):
    """Return each row's slope, and its curvature by finite differences."""
    scores = problem.A @ z
    # Targets are in the units of the scores, except under the Poisson loss's log link.
    scales = 1 + abs(scores) + abs(problem.y) * (problem.loss.name != "poisson")
    increments = 1e-7 * scales
    left, slopes, right = problem.loss.compute_slope(
        scores + np.outer([-1, 0, 1], increments), problem.y, **problem.parameters
    )
    # The floor keeps slopes / curvatures bounded where the loss is nearly linear.
    return slopes, np.maximum(
        (right - left) / (2 * increments),
        1e-3 * abs(slopes) / scales + 1e-300,
    )


def _run_barrier_method(problem):
    """Yield Newton iterates, with each L1 term a |z| replaced by its logarithmic barrier

    min over t of (a t - mu log(t^2 - z^2)) = S - mu log(mu + S) + constant,
    where S = hypot(mu, a z). mu decreases whenever a step gains less than mu.
    """
    z, a = np.zeros(problem.A.shape[1], np.longdouble), problem.l1_weights
    mu, step_sizes = problem.evaluate(z) / len(z), 2.0 ** np.arange(-20, 6)[:, None]
    rows = np.vstack([problem.A, np.eye(len(z))])
    for _ in range(4 * MAX_ITERATIONS):
        if not mu > RELATIVE_TOLERANCE * problem.evaluate(z) > 0:
            return
        slopes, curvatures = _differentiate_loss(problem, z)
        S = np.hypot(mu, a * z)
        solve = problem.factorize(
            rows, np.append(problem.costs * curvatures, a**2 * mu / (S * (mu + S)))
        )
        step = solve(z, np.append(-slopes / curvatures, -z * S / mu))
        trials = np.vstack([z, z + step_sizes * step])
        S = np.hypot(mu, a * trials)
        values = problem.evaluate(trials) + (S - abs(a * trials) - mu * np.log(mu + S)).sum(axis=1)
        z = trials[values.argmin()]
        mu /= 1 if values[0] - values.min() > mu else 10
        yield z


def _run_newton(problem):
    """Yield the iterates of Newton's method."""
    z = np.zeros(problem.A.shape[1], np.longdouble)
    value, step_sizes = problem.evaluate(z), 2.0 ** np.arange(-12, 6)[:, None]
    for _ in range(MAX_ITERATIONS):
        slopes, curvatures = _differentiate_loss(problem, z)
        solve = problem.factorize(problem.A, problem.costs * curvatures)
        trials = z + step_sizes * solve(z, -slopes / curvatures)
        values = problem.evaluate(trials)
        if not values.min() < value * (1 - RELATIVE_TOLERANCE):
            return
        z, value = trials[values.argmin()], values.min()
        yield z


def _run_interior_point(problem):
    """Yield the iterates of Mehrotra's predictor-corrector method for the quadratic program

        minimize sum(penalties * z^2) / 2 + sum(costs * violations^exponent)
        subject to violations >= G z - thresholds - smoothings * duals, violations >= 0,

    which has one violation for each row and piece of the loss, and two for each L1 term.
    """
    pieces = problem.loss.build_pieces(problem.y, **problem.parameters)
    G = np.vstack([factors[:, None] * problem.A for factors, _ in pieces])
    thresholds = np.concatenate([piece[1] for piece in pieces])
    costs, is_quadratic = np.tile(problem.costs, len(pieces)), problem.loss.exponent == 2
    smoothings = problem.loss.compute_smoothing(**problem.parameters) / costs
    column_sizes = abs(problem.A).max(axis=0) + (~problem.A.any(axis=0))
    has_l1_term = problem.l1_weights > 0
    l1_rows, l1_costs = np.diag(column_sizes)[has_l1_term], problem.l1_weights / column_sizes
    is_quadratic = np.pad(np.full(len(G), is_quadratic), (0, 2 * len(l1_rows)))
    G, thresholds = np.vstack([G, l1_rows, -l1_rows]), np.pad(thresholds, (0, 2 * len(l1_rows)))
    smoothings = np.pad(smoothings, (0, 2 * len(l1_rows)))
    costs = np.append(costs, np.tile(l1_costs[has_l1_term], 2))
    z = np.zeros(G.shape[1], np.longdouble)
    # slacks[0] = violations - (G z - thresholds) and slacks[1] = violations; duals match them.
    slacks = np.full((2, len(G)), abs(thresholds).max() + 1e-300)
    duals = costs * np.where(is_quadratic, slacks, 0.5)
    cost_curvatures = 2 * costs * is_quadratic
    for _ in range(MAX_ITERATIONS):
        complementarity = (slacks * duals).sum()
        if not complementarity > RELATIVE_TOLERANCE * problem.evaluate(z) > 0:
            return
        ratios = duals / slacks
        violation_curvatures = cost_curvatures + ratios[1]
        curvatures = 1 / (1 / ratios[0] + 1 / violation_curvatures + smoothings)
        solve = problem.factorize(G, curvatures)
        infeasibility = G @ z - thresholds + slacks[0] - slacks[1]
        cost_slopes = np.where(is_quadratic, cost_curvatures * slacks[1], costs)
        target_products = np.zeros_like(slacks)
        for is_corrector in (False, True):
            # After the step, duals = target_duals - ratios * slack_steps.
            target_duals = target_products / slacks
            residuals = (target_duals[1] - cost_slopes) / violation_curvatures
            residuals -= target_duals[0] / ratios[0] + infeasibility
            step = solve(z, residuals)
            multipliers = curvatures * (G @ step - residuals)
            slack_steps = np.stack(
                [
                    (target_duals[0] - multipliers) / ratios[0],
                    (target_duals[1] + multipliers - cost_slopes) / violation_curvatures,
                ]
            )
            dual_steps = target_duals - ratios * slack_steps - duals
            decrease = -min((slack_steps / slacks).min(), (dual_steps / duals).min())
            step_size = 0.995 / max(decrease, 0.995)
            if not is_corrector:
                predicted = (slacks + step_size * slack_steps) * (duals + step_size * dual_steps)
                centering = (predicted.sum() / complementarity) ** 3
                target_products = centering * complementarity / slacks.size
                target_products -= step_size * slack_steps * dual_steps
        if not np.isfinite(step).all():
            return
        z = z + step_size * step
        slacks, duals = slacks + step_size * slack_steps, duals + step_size * dual_steps
        yield z
