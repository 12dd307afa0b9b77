"""Time default fits with one thread, two, four and so on, up to the number of cores."""

import os
from functools import partial
from typing import Any

import swiftmargin
from bench.results import Results, create_parser
from bench.timing import time_alternately
from bench.workloads import WORKLOADS, Problem, Source, select_workloads


def _fit_classifier(problem: Problem, n_threads: int) -> Any:
    model = swiftmargin.LinearClassifier(loss=problem.loss, C=problem.C, n_threads=n_threads)
    return model.fit(problem.X, problem.y)


def main() -> None:
    names = [workload.name for workload in select_workloads(["main", "unsorted", "shapes"])]
    parser = create_parser(__doc__)
    parser.add_argument("names", nargs="*", metavar="workload", help=f"of {', '.join(names)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(names):
        parser.error(f"unknown workload {', '.join(sorted(unknown))}")
    source, results = Source.from_arguments(arguments), Results(arguments.output)
    counts = [2**power for power in range(len(os.sched_getaffinity(0)).bit_length())]
    for name in arguments.names or names:
        problem = WORKLOADS[name].load(source)
        calls = {str(count): partial(_fit_classifier, problem, count) for count in counts}
        timings = time_alternately(calls, repeats=arguments.repeats)
        for count in counts[1:]:
            results.add_comparison(
                "threads",
                f"{source.get_label(name)}, {count} threads",
                measured=timings["1"].seconds,
                baseline=timings[str(count)].seconds,
                unit="s",
                ratio="one thread / these threads",
            )


if __name__ == "__main__":
    main()
