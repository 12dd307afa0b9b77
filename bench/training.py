"""Times one training workload: tunes the peers, then alternates with the fastest of them."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bench.objective import MAX_EXCESS, evaluate_objective
from bench.solvers import SWIFTMARGIN, BenchmarkedSolver, RemoteSolver, Setting, create_solver
from bench.timing import LONG_CALL_SECONDS, Timing, time_alternately
from bench.trials import Trial, TrialRunner
from bench.tuning import TrialCache, TuningResult, tune_peers
from bench.workloads import Problem, Source, Workload

DEFAULTS = Setting(SWIFTMARGIN, "auto")
FORCED_SOLVERS = ("dual", "newton")
WITH_INTERCEPT = "with intercept"
# Tuning times are single runs, so any candidate within this factor may be the fastest.
CLOSE_FACTOR, MAX_TIMED_CANDIDATES = 1.3, 3
# A forced solver that takes this much longer than the automatic choice is stopped.
FORCED_TIMEOUT_FACTOR = 3.0


def select_fastest(results: list[TuningResult]) -> list[TuningResult]:
    """Return the candidates to time again, from results in ``tune_peers``'s order."""
    qualified = [result for result in results if result.status == "qualified"]
    if not qualified:
        return []
    best = qualified[0].seconds
    count = 1 if best > LONG_CALL_SECONDS else MAX_TIMED_CANDIDATES
    return [result for result in qualified if result.seconds <= CLOSE_FACTOR * best][:count]


def measure_workload(
    workload: Workload, source: Source, *, timeout: float, repeats: int
) -> dict[str, Any]:
    """Return the workload's record for results.json."""
    problem = workload.load(source)
    forced_solvers = FORCED_SOLVERS if workload.group in ("shapes", "conditioning") else ()
    record = measure_problem(
        problem, source.cache, forced_solvers, timeout=timeout, repeats=repeats
    )
    return _describe_workload(workload, source, problem) | record


def measure_problem(
    problem: Problem, cache: Path, forced_solvers: Iterable[str], *, timeout: float, repeats: int
) -> dict[str, Any]:
    """Return the times of the default fit, of each of ``forced_solvers`` and of the peers."""
    with TrialRunner(problem) as runner:
        trial_cache = TrialCache(problem, runner, cache)
        own_trials = {DEFAULTS: trial_cache.get_or_run(DEFAULTS, timeout)}
        results = tune_peers(problem, trial_cache, cache, timeout)
        for solver in forced_solvers:
            forced = Setting(SWIFTMARGIN, solver)
            limit = min(timeout, FORCED_TIMEOUT_FACTOR * own_trials[DEFAULTS].seconds + 0.1)
            own_trials[forced] = trial_cache.get_or_run(forced, limit)

    settings = [setting for setting, trial in own_trials.items() if trial.finished]
    settings += [result.setting for result in select_fastest(results)]
    solvers = {str(setting): create_solver(setting, problem) for setting in settings}
    if own_trials[DEFAULTS].finished:
        solvers[WITH_INTERCEPT] = BenchmarkedSolver(DEFAULTS, problem, fit_intercept=True)
    timings = _time_solvers(solvers, repeats)
    values = {}
    for name in map(str, settings):
        values[name], bound = evaluate_objective(
            problem, solvers[name].get_coef(timings[name].result)
        )
        trial_cache.update_optimum(values[name], bound)

    def build_entry(result: TuningResult) -> dict[str, Any]:
        name = str(result.setting)
        record = {"library": result.setting.library, "setting": name, "status": result.status}
        if name in timings:
            excess = trial_cache.optimum.compute_excess(values[name])
            # Only swiftmargin is disqualified here; a peer's result varies with thread scheduling.
            if result.setting.library == SWIFTMARGIN and excess > MAX_EXCESS:
                record["status"] = "inaccurate"
            record |= _serialize_timing(timings[name])
            return record | {"excess": excess, "alone": result.seconds}
        has_time = result.status in ("qualified", "slower")
        return record | ({"seconds": result.seconds} if has_time else {})

    intercept = timings.get(WITH_INTERCEPT)
    return {
        "optimum": {
            "objective": trial_cache.optimum.lowest,
            "width": trial_cache.optimum.relative_gap,
        },
        "ours": {
            setting.solver: build_entry(_to_tuning_result(setting, trial))
            for setting, trial in own_trials.items()
        },
        "with_intercept": intercept and _serialize_timing(intercept),
        "peers": [build_entry(result) for result in results],
    }


def find_fastest_peer(workload: Workload, source: Source, *, timeout: float) -> TuningResult:
    """Fill the cache for a later run, and return the fastest peer."""
    problem = workload.load(source)
    with TrialRunner(problem) as runner:
        trial_cache = TrialCache(problem, runner, source.cache)
        return tune_peers(problem, trial_cache, source.cache, timeout)[0]


def _time_solvers(
    solvers: dict[str, BenchmarkedSolver | RemoteSolver], repeats: int
) -> dict[str, Timing]:
    with warnings.catch_warnings(action="ignore"):  # The objective is checked afterwards.
        return time_alternately(
            {name: solver.fit for name, solver in solvers.items()},
            setup={name: solver.prepare for name, solver in solvers.items()},
            repeats=repeats,
        )


def _to_tuning_result(setting: Setting, trial: Trial) -> TuningResult:
    status = trial.error or ("qualified" if trial.finished else "slower")
    return TuningResult(setting, status, trial.seconds)


def _serialize_timing(timing: Timing) -> dict[str, Any]:
    return {"seconds": timing.seconds, "samples": timing.samples}


def _describe_workload(workload: Workload, source: Source, problem: Problem) -> dict[str, Any]:
    return {
        "group": workload.group,
        "real_data": source.is_real(workload.dataset),
        "shape": problem.X.shape,
        "entries": problem.X.size,
        "outputs": problem.n_outputs,
        "loss": problem.loss,
        "C": problem.C,
    }
