"""The results of the paper's solvers."""

from dataclasses import dataclass, field

from swiftmargin._validation.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The argument of a callback, at each evaluation.

    Attributes
    ----------
    coef : ndarray of shape (n_parameters,)
        A copy of the current iterate, or of the average of the iterates.
    passes, seconds : float
        Since the start of the run.
    loss, gradient_norm : float
        At ``coef``.
    """

    coef: Floats
    passes: float
    seconds: float
    loss: float
    gradient_norm: float


@dataclass(frozen=True, eq=False)
class History:
    """Arrays with an entry for each evaluation of the full loss, starting at ``coef_init``.

    Attributes
    ----------
    passes, steps : ndarray
        The work done by the steps, excluding the evaluations.
    seconds : ndarray
        The elapsed time, including the evaluations.
    loss, gradient_norm : ndarray
        Of the whole problem.
    """

    passes: Floats
    steps: Integers
    seconds: Floats
    loss: Floats
    gradient_norm: Floats


@dataclass(frozen=True, eq=False)
class Result:
    """The result of a run.

    Attributes
    ----------
    method : str
        The name of the solver.
    coef : ndarray of shape (n_parameters,)
        The last iterate, or the mean of the iterates. If the run diverged, or used a heuristic
        and did not converge, it is the evaluated iterate of lowest loss.
    loss, gradient_norm : float
        At ``coef``.
    stop_reason : str
        ``"converged"``, ``"max_passes"``, ``"max_seconds"``, ``"callback"``, ``"diverged"``, or
        ``"stalled"`` if the safeguard or the line search found no step that decreases the loss.
    step : float
        The final step size, after any reductions. With ``step="auto"`` it applies to the
        preconditioned rows.
    rho, mu : float or None
        The constants of the momentum schedule. ``rho`` is already adjusted for the batch size.
    batch_size : int
    sampling : str
    n_restarts : int
    history : History
    """

    method: str
    coef: Floats = field(repr=False)
    loss: float
    gradient_norm: float
    stop_reason: str
    step: float
    rho: float | None
    mu: float | None
    batch_size: int
    sampling: str
    n_restarts: int
    history: History = field(repr=False)

    @property
    def converged(self) -> bool:
        """Whether the gradient norm decreased to ``tol`` times its initial value."""
        return self.stop_reason == "converged"

    @property
    def passes(self) -> float:
        """The number of passes, excluding evaluations."""
        return float(self.history.passes[-1])
