"""Check the duality gaps of seeded random problems against exact objectives.

Run ``python -m tests.training.gap_check START COUNT`` from the repository's root. It prints one
line for each violation, exception and unconverged fit with ``solver="auto"``.
"""

import argparse
from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from .exact_objective import EVALUATION_ERROR
from .multinomial_reference import MultinomialObjective, VectorObjective
from .random_problems import GENERAL, MULTINOMIAL, generate_l1_problem, generate_problem
from .reference import CLASSIFIER_LOSSES, VECTOR_LOSSES, build_exact_objective, get_solution
from .reference_solver import find_upper_bound

OBJECTIVE_TOLERANCE = 1e-6
TIGHT_BOUND_TOLERANCE = 1e-9


@dataclass
class Report:
    counts: Counter = field(default_factory=Counter)
    failures: list = field(default_factory=list)
    """One line for each violated contract or exception."""

    def add_failure(self, kind, problem, details):
        self.counts[kind] += 1
        self.failures.append(f"{kind.upper()}: {problem} {details}")
        print(self.failures[-1], flush=True)


def check_problems(seeds, distribution=None, *, is_exact=True, has_l1_term=False):
    """Fit the problem of each seed, and return a Report."""
    report = Report()
    generate = generate_l1_problem if has_l1_term else generate_problem
    for problem in (generate(seed, distribution) for seed in seeds):
        report.counts["problems"] += 1
        report.counts["auto fits"] += problem.options["solver"] == "auto"
        try:
            model = problem.fit()
        except Exception as error:
            report.add_failure("exception", problem, repr(error))
            continue
        result, gaps = model.result_, model.gap_
        details = (
            f"stop_reason={result.stop_reason} gap={gaps.max():.2g} passes={result.passes:.0f}"
        )
        if model.solver == "auto":
            report.counts["converged auto fits"] += result.converged
            if not result.converged:
                print(f"UNCONVERGED: {problem} {details}", flush=True)
        is_in_range = ((gaps >= 0) & (gaps <= 1)).all()
        if not is_in_range or result.converged != (gaps.max() <= model.tol):
            report.add_failure("inconsistent result", problem, details)
        if not np.isfinite(np.append(model.coef_, model.intercept_)).all():
            report.add_failure("non-finite model", problem, details)
        elif is_exact:
            for index in range(len(gaps)):
                _check_gap(report, problem, model, index)
    return report


def _evaluate_exactly(problem, model, index):
    """Return the objective of entry ``index`` of ``gap_``, and an upper bound on its minimum."""
    y = problem.y
    if problem.loss == "multinomial" and not model.l1_ratio:
        exact = MultinomialObjective(model, problem.X, y, problem.weights)
        return exact.evaluate(model), exact.find_upper_bound()
    if problem.loss in VECTOR_LOSSES:
        # The exact objective of any model is an upper bound, whichever solver found it.
        exact = VectorObjective(model, problem.X, y, problem.weights)
        accurate = problem.fit(solver="newton", tol=1e-11, max_passes=5000)
        return exact.evaluate(model), exact.evaluate(accurate)
    if problem.loss in CLASSIFIER_LOSSES:
        y = np.where(y == (index if len(model.gap_) > 1 else 1), 1.0, -1.0)
    exact = build_exact_objective(model, problem.X, y, problem.weights)
    return exact.evaluate(*get_solution(model, index)), find_upper_bound(exact)


def _check_gap(report, problem, model, index):
    objective, upper_bound = _evaluate_exactly(problem, model, index)
    excess = float((objective - upper_bound) / objective) if objective else 0.0
    gap, reported = model.gap_[index], model.result_.objective[index]
    details = (
        f"index={index} method={model.result_.solver[index]!r} gap={gap:.3g} excess={excess:.3g} "
        f"objective={float(objective):.9g} reported={reported:.9g} bound={float(upper_bound):.9g}"
    )
    relative_tolerance = max(gap, OBJECTIVE_TOLERANCE)
    report.counts["bounds"] += 1
    report.counts["tight bounds"] += excess >= -TIGHT_BOUND_TOLERANCE
    if excess > gap + EVALUATION_ERROR:
        report.add_failure("understated gap", problem, details)
    elif gap <= model.tol and not np.isclose(reported, float(objective), relative_tolerance, 0):
        report.add_failure("wrong objective", problem, details)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("start", type=int, help="the first seed")
    parser.add_argument("count", type=int, help="the number of consecutive seeds")
    parser.add_argument("--no-exact", action="store_true", help="skip the exact objectives")
    parser.add_argument("--l1", action="store_true", help="add an L1 term to each penalty")
    parser.add_argument("--loss", help="draw only problems with this loss")
    arguments = parser.parse_args()
    seeds = range(arguments.start, arguments.start + arguments.count)
    base_distribution = MULTINOMIAL if arguments.loss in VECTOR_LOSSES else GENERAL
    distribution = arguments.loss and base_distribution | {"loss": {arguments.loss: 1}}
    report = check_problems(
        seeds, distribution, is_exact=not arguments.no_exact, has_l1_term=arguments.l1
    )
    print(", ".join(f"{name}: {count}" for name, count in report.counts.items()))
    raise SystemExit(bool(report.failures))


if __name__ == "__main__":
    main()
