"""Finds, for each peer, solver and thread count, the loosest tolerance that qualifies."""

import hashlib
import json
import logging
import math
import zlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from scipy.sparse import csr_matrix, issparse

from bench.machine import describe_hardware
from bench.objective import MAX_EXCESS, Optimum
from bench.solvers import (
    LIBLINEAR,
    SKLEARN,
    SWIFTMARGIN,
    Setting,
    get_peer_versions,
    list_candidates,
)
from bench.trials import Trial, TrialRunner
from bench.workloads import Problem

logger = logging.getLogger(__name__)

TOLERANCES = tuple(float(f"{digit}e{power}") for power in range(0, -13, -1) for digit in (5, 2, 1))
# Above this excess, a tolerance that is only two or five times tighter cannot qualify.
LARGE_EXCESS = 100 * MAX_EXCESS
# A candidate is dropped once a fit takes this much longer than the best that qualified.
PRUNE_FACTOR, PRUNE_SLACK_SECONDS = 1.3, 0.15
# Problems with this many entries times outputs are first screened on a sample of their rows.
MIN_SCREENING_WORK, SAMPLE_FRACTION, SAMPLE_FACTOR = 1e7, 1 / 16, 3.0
SAMPLE_MIN_ROWS_PER_OUTPUT = 10
# If the best fit of the sample takes this long, only one candidate per library is kept.
COSTLY_SAMPLE_SECONDS = 0.4


@dataclass(frozen=True)
class TuningResult:
    """The outcome of the tolerance search for one candidate.

    ``status`` is "qualified" (in ``seconds``), "slower" (needs more than ``seconds``),
    "inaccurate" (at every tolerance), "outrun on a sample", or the error that it raised.
    """

    setting: Setting
    status: str
    seconds: float = math.inf


class TrialCache:
    """The peers' trials on one problem, stored on disk so that each runs only once."""

    def __init__(self, problem: Problem, runner: TrialRunner, cache: Path) -> None:
        self._runner = runner
        self._path = cache / "tuning" / f"{_hash_problem(problem)}.json"
        stored = json.loads(self._path.read_text()) if self._path.exists() else {}
        self.optimum = Optimum(**stored.get("optimum", {}))
        self._trials = {name: Trial(**trial) for name, trial in stored.get("trials", {}).items()}

    def get_or_run(self, setting: Setting, timeout: float) -> Trial:
        cached = self._trials.get(str(setting))
        if cached and (cached.finished or cached.seconds >= timeout):
            return cached
        trial = self._runner.run(setting, timeout)
        # swiftmargin's trials are not cached, because its code changes between runs.
        if setting.library != SWIFTMARGIN and not trial.error:
            self._trials[str(setting)] = trial
        self.update_optimum(trial.value, trial.bound)
        excess = self.optimum.compute_excess(trial.value)
        outcome = f"excess {excess:.1e}" if trial.finished else "timed out"
        logger.info("  %s: %s", setting, trial.error or f"{trial.seconds:.3g} s, {outcome}")
        return trial

    def update_optimum(self, value: float, bound: float) -> None:
        self.optimum.update(value, bound)
        trials = {name: asdict(trial) for name, trial in self._trials.items()}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = self._path.with_suffix(".partial")
        temporary_path.write_text(json.dumps({"optimum": asdict(self.optimum), "trials": trials}))
        temporary_path.replace(self._path)


def _hash_problem(problem: Problem) -> str:
    X = problem.X
    arrays = (X.data, X.indices, X.indptr, problem.y) if issparse(X) else (X, problem.y)
    # Rounding hides the last bits, which in computed features depend on BLAS's threads.
    sums = [
        f"{array.sum(dtype=np.float64):.6e}" if array.dtype.kind == "f" else zlib.crc32(array.data)
        for array in arrays
    ]
    key = [
        X.shape,
        str(X.dtype),
        sums,
        problem.loss,
        problem.C,
        get_peer_versions(),
        describe_hardware(),
    ]
    return hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]


def search_tolerance(
    run_trial: Callable[[Setting], Trial], candidate: Setting, optimum: Optimum, timeout: float
) -> TuningResult:
    """Bracket the loosest qualifying tolerance, starting from ``candidate.tol`` if it has one.

    Assumes that a tighter tolerance is slower and more accurate.
    ``run_trial`` stops a fit at ``timeout``.
    """
    index = TOLERANCES.index(candidate.tol or _get_initial_tolerance(candidate))
    too_loose, tight_enough = -1, len(TOLERANCES)  # Or tight enough to exceed the timeout.
    result = TuningResult(candidate, "inaccurate")
    stride, excess, stalled = 0, math.inf, False
    while tight_enough - too_loose > 1:
        setting = replace(candidate, tol=TOLERANCES[index])
        trial = run_trial(setting)
        if trial.error:
            return TuningResult(candidate, trial.error)
        if not trial.finished:
            if result.status == "qualified":
                break
            result = TuningResult(setting, "slower", trial.seconds)
            if excess > LARGE_EXCESS and not stalled:
                break
            tight_enough, index = index, too_loose + 1  # A skipped tolerance may qualify.
        elif optimum.accepts(trial.value):
            if result.status != "qualified" or trial.seconds < result.seconds:
                result = TuningResult(setting, "qualified", trial.seconds)
            tight_enough, index = index, index - 1
        elif trial.seconds > timeout and result.status != "qualified":
            return TuningResult(setting, "slower", trial.seconds)
        else:
            last_excess, excess = excess, optimum.compute_excess(trial.value)
            stalled = excess > last_excess / 1.2
            # The excess is about quadratic in the tolerance, and a decade has three tolerances.
            predicted = max(int(1.5 * math.log10(min(excess, LARGE_EXCESS) / MAX_EXCESS)), 1)
            stride = max(predicted, 2 * stride * stalled)
            too_loose, index = index, min(index + stride, tight_enough - 1)
    return result


def _get_initial_tolerance(candidate: Setting) -> float:
    """Return a loose tolerance. That of LIBLINEAR's dual solvers bounds a maximum, not a mean."""
    return 1.0 if candidate.solver == "dual" and candidate.library in (LIBLINEAR, SKLEARN) else 0.05


def _confirm_optimum(trial_cache: TrialCache, default_candidate: Setting, timeout: float) -> None:
    """Run tight fits until the lower bound confirms the lowest objective."""
    tight = [Setting(SWIFTMARGIN, "auto", tol=1e-9)]
    tight += [replace(default_candidate, tol=tol) for tol in (1e-3, 1e-5, 1e-7, 1e-9)]
    for setting in tight:
        if trial_cache.optimum.is_confirmed:
            return
        if not trial_cache.get_or_run(setting, timeout).finished and setting.library != SWIFTMARGIN:
            return


def _search_candidates(
    trial_cache: TrialCache, candidates: list[Setting], timeout: float, factor: float
) -> list[TuningResult]:
    results: list[TuningResult] = []
    for candidate in candidates:
        qualified = [result for result in results if result.status == "qualified"]
        limit = min(
            [timeout, *(factor * result.seconds + PRUNE_SLACK_SECONDS for result in qualified)]
        )
        # A solver needs about the same tolerance on any number of threads.
        for result in results:
            if replace(result.setting, threads=candidate.threads, tol=None) == candidate:
                candidate = replace(candidate, tol=result.setting.tol)

        def run_trial(setting: Setting, limit: float = limit) -> Trial:
            return trial_cache.get_or_run(setting, limit)

        results.append(search_tolerance(run_trial, candidate, trial_cache.optimum, limit))
    return results


def _sample_rows(problem: Problem) -> Problem | None:
    """Return the same fraction of each class's rows, or None if it is small or has no classes."""
    n_rows = len(problem.y)
    fraction = max(SAMPLE_FRACTION, SAMPLE_MIN_ROWS_PER_OUTPUT * problem.n_outputs / n_rows)
    is_small = problem.X.size * problem.n_outputs < MIN_SCREENING_WORK
    if is_small or fraction > 1 / 4 or problem.y.ndim == 2:
        return None
    rng = np.random.default_rng(0)
    classes = [np.flatnonzero(problem.y == label) for label in np.unique(problem.y)]
    selected = [
        rng.choice(rows, math.ceil(fraction * len(rows)), replace=False) for rows in classes
    ]
    rows = np.sort(np.concatenate(selected))
    X = problem.X[rows]
    if isinstance(X, csr_matrix):
        X = X[:, np.unique(X.indices)]
    return replace(problem, X=X, y=problem.y[rows])


def _select_best_per_library(ranked: list[Setting]) -> list[Setting]:
    """Keep each library's first solver, on the most threads, which scales best with more rows."""
    kept: dict[str, Setting] = {}
    for setting in ranked:
        first = kept.setdefault(setting.library, setting)
        if setting.solver == first.solver and (setting.threads or 1) > (first.threads or 1):
            kept[setting.library] = setting
    return list(kept.values())


def _screen_candidates(
    sample: Problem, candidates: list[Setting], cache: Path, timeout: float
) -> tuple[list[Setting], list[TuningResult]]:
    """Return the candidates to run on the whole problem, and results for the others."""
    logger.info(" on a sample of %d rows", len(sample.y))
    timeout *= SAMPLE_FACTOR * SAMPLE_FRACTION
    with TrialRunner(sample) as runner:
        trial_cache = TrialCache(sample, runner, cache)
        _confirm_optimum(trial_cache, candidates[0], timeout)
        results = _search_candidates(trial_cache, candidates, timeout, SAMPLE_FACTOR)
    logger.info(" on all rows")
    qualified = sorted(
        (result for result in results if result.status == "qualified"),
        key=lambda result: result.seconds,
    )
    if not qualified:
        return candidates, []
    retained = [
        result.setting
        for result in qualified
        if result.seconds <= SAMPLE_FACTOR * qualified[0].seconds
    ]
    if qualified[0].seconds > COSTLY_SAMPLE_SECONDS:
        retained = _select_best_per_library(retained)
    # The default solver for this shape is always kept, since the sample's shape differs.
    others = [
        setting
        for setting in candidates
        if all(replace(kept, tol=None) != setting for kept in retained)
    ]
    default_candidate = [setting for setting in others if setting == candidates[0]]
    dropped = [
        TuningResult(setting, "outrun on a sample")
        for setting in others
        if setting != candidates[0]
    ]
    # Start one tolerance looser than on the sample, so that a timeout implies a slower solver.
    retained = [
        replace(setting, tol=TOLERANCES[max(TOLERANCES.index(setting.tol) - 1, 0)])
        for setting in retained
    ]
    retained += default_candidate
    retained.sort(key=lambda setting: replace(setting, tol=None) != candidates[0])
    return retained, dropped


def tune_peers(
    problem: Problem, trial_cache: TrialCache, cache: Path, timeout: float
) -> list[TuningResult]:
    """Return a result for each candidate: those that qualified first, then by time."""
    candidates = list_candidates(problem)
    dropped: list[TuningResult] = []
    _confirm_optimum(trial_cache, candidates[0], timeout)
    if sample := _sample_rows(problem):
        candidates, dropped = _screen_candidates(sample, candidates, cache, timeout)
    while True:
        lowest = trial_cache.optimum.lowest
        results = _search_candidates(trial_cache, candidates, timeout, PRUNE_FACTOR)
        # If the optimum has decreased, fits that qualified earlier may no longer qualify.
        if lowest <= trial_cache.optimum.lowest * (1 + MAX_EXCESS / 100):
            break
    return sorted(
        results + dropped, key=lambda result: (result.status != "qualified", result.seconds)
    )
