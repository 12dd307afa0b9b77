"""Time random problems against the peers, and rank them by ratio."""

import argparse
import statistics

from bench import report
from bench.random_problems import draw_problem
from bench.training import FORCED_SOLVERS, measure_problem
from bench.workloads import get_default_cache

# Below this time, validation in Python dominates every library's fit.
MIN_SECONDS = 0.005
MAX_SELECTION_SLOWDOWN = 1.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first problem's seed")
    parser.add_argument("--count", type=int, default=100, help="the number of problems")
    parser.add_argument("--repeats", type=int, default=5, help="timed samples of each call")
    parser.add_argument(
        "--cap", dest="timeout", type=float, default=2.0, help="timeout of a trial, in seconds"
    )
    arguments = parser.parse_args()

    rows = []
    for seed in range(arguments.first, arguments.first + arguments.count):
        description, problem = draw_problem(seed)
        record = measure_problem(
            problem,
            get_default_cache(),
            FORCED_SOLVERS,
            timeout=arguments.timeout,
            repeats=arguments.repeats,
        )
        if (ratio := report.compute_ratio(record)) is None:
            print(f"{seed}: {description}: no qualifying fit", flush=True)
            continue
        seconds = record["ours"]["auto"]["seconds"]
        slowdown = report.compute_selection_slowdown(record)
        line = f"{seed}: {description}: {seconds:.3g} s, {ratio}, auto / best {slowdown:.2f}"
        print(line, flush=True)
        rows.append((ratio.value, seconds, slowdown, line))

    print("\nThe lowest ratios:", *(line for *_, line in sorted(rows)[:10]), sep="\n")
    mean = statistics.geometric_mean(ratio for ratio, *_ in rows)
    slower_count = sum(ratio < 1 and seconds > MIN_SECONDS for ratio, seconds, *_ in rows)
    misselected_count = sum(slowdown > MAX_SELECTION_SLOWDOWN for _, _, slowdown, _ in rows)
    print(
        f"\nGeometric mean over {len(rows)} problems: {mean:.1f}x the fastest peer.\n"
        f"Over {MIN_SECONDS:g} s and slower than the fastest peer: {slower_count}.\n"
        f"auto over {MAX_SELECTION_SLOWDOWN:g} times the fastest solver: {misselected_count}."
    )


if __name__ == "__main__":
    main()
