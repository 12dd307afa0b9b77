"""The paper's guarantees as functions of the number of steps k, for comparison with a run.

Each holds in expectation, for the mean loss f, with rows drawn with replacement. ``L`` is the
smoothness constant of f, ``gap`` is f(w_0) - f*, and ``distance`` is the norm of w_0 - w*. ``rho``
is the strong growth constant, except in Theorems 5 and 6, where it is the weak one. The formulas
follow the paper's proofs, and each bounds the iterate after k steps.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from swiftmargin._validation.arrays import Floats
from swiftmargin._validation.parameters import check_integer, check_number

__all__ = [
    "Bound",
    "accelerated_gd_mistakes",
    "accelerated_sgd_mistakes",
    "sgd_mistakes",
    *(f"theorem_{number}" for number in range(1, 9)),
]


@dataclass(frozen=True)
class Bound:
    """A guarantee. Call it with step counts, such as ``result.history.steps``.

    Attributes
    ----------
    name : str
    quantity : str
        The quantity that it bounds.
    options : dict
        The solver's options that it assumes: ``sgd(problem, **bound.options)``.
    """

    name: str
    quantity: str
    options: dict[str, float]
    _formula: Callable[[Floats], Floats] = field(repr=False)

    def __call__(self, steps: ArrayLike) -> Floats:
        counts = np.asarray(steps, dtype=np.float64)
        if not (counts >= 0).all():
            raise ValueError(f"steps must be at least 0, not {counts.min()}.")
        with np.errstate(divide="ignore"):  # A bound in 1 / k is infinite at the start.
            return self._formula(counts)


def theorem_1(
    *, rho: float, L: float, mu: float, gap: float, distance: float, step: float | None = None
) -> Bound:
    """Accelerated SGD, strongly convex: f - f* <= (1 - q)^k (gap + mu distance^2 / 2).

    Here q = sqrt(mu step / rho), and ``step`` is at most its default of 1 / (rho L).
    """
    bound = theorem_7(rho=rho, L=L, mu=mu, gap=gap, distance=distance, sigma=0.0, step=step)
    return replace(bound, name="Theorem 1")


def theorem_2(*, rho: float, L: float, distance: float, step: float | None = None) -> Bound:
    """Accelerated SGD, convex: f - f* <= 2 rho distance^2 / (step (k + 1)^2).

    ``step`` is at most its default of 1 / (rho L).
    """
    return replace(
        theorem_8(rho=rho, L=L, distance=distance, sigma=0.0, step=step), name="Theorem 2"
    )


def theorem_3(*, rho: float, L: float, gap: float) -> Bound:
    """SGD, nonconvex: the minimum mean |grad f|^2 of k iterates is <= 2 rho L gap / k."""
    step = _resolve_step(rho, L)
    scale = 2 * check_number("gap", gap, positive=True) / step
    return Bound("Theorem 3", "least squared gradient norm", {"step": step}, lambda k: scale / k)


def theorem_4(*, rho: float, L: float, mu: float, gap: float) -> Bound:
    """SGD, with the Polyak-Lojasiewicz constant mu: f - f* <= (1 - mu / (rho L))^k gap."""
    step = _resolve_step(rho, L)
    rate, initial = _check_mu(mu, L) * step, check_number("gap", gap)
    return Bound("Theorem 4", "f - f*", {"step": step}, lambda k: initial * (1 - rate) ** k)


def theorem_5(*, rho: float, L: float, mu: float, distance: float) -> Bound:
    """SGD, strongly convex, weak growth: |w - w*|^2 <= (1 - mu / (rho L))^k distance^2.

    Under interpolation, with convex losses, rho L is L_max.
    """
    step = _resolve_step(rho, L, min_rho=0.0)
    rate, initial = _check_mu(mu, min(L, 1 / step)) * step, _square_distance(distance)
    return Bound(
        "Theorem 5", "squared distance", {"step": step}, lambda k: initial * (1 - rate) ** k
    )


def theorem_6(*, rho: float, L: float, distance: float, step: float | None = None) -> Bound:
    """Averaged SGD, convex, weak growth: f - f* <= distance^2 / (2 step (1 - step rho L) k).

    ``step`` is below 1 / (rho L), by default the paper's 1 / (4 rho L). There the bound is
    8 rho L distance^2 / (3 k), which implies the printed 4 L (1 + rho) distance^2 / k.
    """
    limit = _resolve_step(rho, L, min_rho=0.0)
    step = limit / 4 if step is None else _resolve_step(rho, L, step, min_rho=0.0)
    if step >= limit:
        raise ValueError(f"step must be below 1 / (rho L) = {limit:g}, not {step!r}.")
    scale = _square_distance(distance) / (2 * step * (1 - step / limit))
    return Bound("Theorem 6", "f - f*", {"step": step, "average": True}, lambda k: scale / k)


def theorem_7(
    *,
    rho: float,
    L: float,
    mu: float,
    gap: float,
    distance: float,
    sigma: float,
    step: float | None = None,
) -> Bound:
    """Theorem 1 if E|g|^2 <= rho |grad f|^2 + sigma^2: add sigma^2 sqrt(step / (rho mu))."""
    step = _resolve_step(rho, L, step)
    rate = math.sqrt(_check_mu(mu, L) * step / rho)
    initial = check_number("gap", gap) + mu * _square_distance(distance) / 2
    noise_floor = check_number("sigma", sigma) ** 2 * math.sqrt(step / (rho * mu))
    options = {"step": step, "rho": rho, "mu": mu}
    return Bound("Theorem 7", "f - f*", options, lambda k: initial * (1 - rate) ** k + noise_floor)


def theorem_8(
    *, rho: float, L: float, distance: float, sigma: float, step: float | None = None
) -> Bound:
    """Theorem 2 if E|g|^2 <= rho |grad f|^2 + sigma^2: add k sigma^2 step / rho."""
    step = _resolve_step(rho, L, step)
    scale = 2 * rho * _square_distance(distance) / step
    growth = check_number("sigma", sigma) ** 2 * step / rho
    options = {"step": step, "rho": rho}
    return Bound("Theorem 8", "f - f*", options, lambda k: scale / (k + 1) ** 2 + growth * k)


def sgd_mistakes(*, margin: float, step: float = 0.25) -> Bound:
    """Averaged SGD: error rate <= 1 / (step (1 - step) margin^2 k), for ``step`` below 1.

    Like the other mistake bounds, it is for the squared hinge from zero weights, on separable
    rows of norm at most 1, and bounds the training error rate of the output.
    """
    return _create_mistake_bound(
        "Averaged SGD", theorem_6(rho=1, L=1, distance=_compute_distance(margin), step=step)
    )


def accelerated_sgd_mistakes(*, margin: float, n_samples: int, L: float) -> Bound:
    """Accelerated SGD at rho = n / margin^2: error rate <= 4 n^2 L / (margin^6 (k + 1)^2)."""
    rho = check_integer("n_samples", n_samples) * _compute_distance(margin) ** 2
    return _create_mistake_bound(
        "Accelerated SGD", theorem_2(rho=rho, L=L, distance=_compute_distance(margin))
    )


def accelerated_gd_mistakes(*, margin: float, L: float) -> Bound:
    """Batch accelerated descent: error rate <= 4 L / (margin^2 (k + 1)^2)."""
    bound = _create_mistake_bound(
        "Accelerated GD", theorem_2(rho=1, L=L, distance=_compute_distance(margin))
    )
    return replace(bound, options={"step": bound.options["step"]})


def _create_mistake_bound(method: str, loss: Bound) -> Bound:
    """Lemma 2: the halved squared hinge of a misclassified row is at least 1/2."""
    return Bound(f"{method} mistake bound", "error rate", loss.options, lambda k: 2 * loss(k))


def _resolve_step(
    rho: float, L: float, step: float | None = None, *, min_rho: float = 1.0
) -> float:
    rho = check_number("rho", rho, low=min_rho, positive=True)
    limit = 1 / rho / check_number("L", L, positive=True)
    if step is None:
        return limit
    return check_number("step", step, positive=True, high=limit * (1 + 1e-12))


def _check_mu(mu: float, L: float) -> float:
    return check_number("mu", mu, positive=True, high=L)


def _square_distance(distance: float) -> float:
    return check_number("distance", distance, positive=True, high=1e150) ** 2


def _compute_distance(margin: float) -> float:
    """Return the norm of the minimum-norm weights with zero loss."""
    return 1 / check_number("margin", margin, low=1e-50, high=1.0)
