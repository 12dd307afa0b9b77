"""Time the same fits with two or more builds of swiftmargin, in alternation.

Each build runs in its own subprocess. A ratio is a build's median time over the first build's.
The spread is the range of a build's samples, relative to their median.
"""

import argparse
import os
import shutil
import statistics
from collections import defaultdict
from functools import partial
from pathlib import Path

from bench.remote import RemoteObject
from bench.timing import Timing, time_alternately
from bench.workloads import WORKLOAD_HELP, Source, select_workloads

INTERCEPT_MODES = {"without": (False,), "with": (True,), "both": (False, True)}


def start_build(specification: str) -> RemoteObject:
    """Start the interpreter that ``PYTHON[:PYTHONPATH]`` names. PYTHONPATH is not inherited."""
    python, _, python_path = specification.partition(":")
    if shutil.which(python) is None:
        raise SystemExit(f"--build {specification}: {python} is not an executable.")
    environment = os.environ | {"PYTHONPATH": python_path}
    return RemoteObject([python], Path(__file__).with_name("build_server.py"), environment)


def format_timing(timing: Timing) -> str:
    spread = (max(timing.samples) - min(timing.samples)) / timing.seconds
    result = timing.result
    status = "" if result["converged"] else ", NOT CONVERGED"
    return (
        f"{timing.seconds:.3g} s, spread {spread:.0%}, "
        f"{result['passes']:.1f} passes of {result['solver']}{status}"
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    Source.add_arguments(parser)
    parser.add_argument(
        "names", nargs="*", metavar="workload", help=f"{WORKLOAD_HELP} (default: main)"
    )
    parser.add_argument(
        "--build",
        action="append",
        required=True,
        metavar="PYTHON[:PYTHONPATH]",
        help="an interpreter that can import swiftmargin; repeat for each build, baseline first",
    )
    parser.add_argument("--intercept", choices=INTERCEPT_MODES, default="without")
    parser.add_argument("--threads", type=int, help="n_threads (default: the library's)")
    parser.add_argument("--repeats", type=int, default=5, help="timed samples of each fit")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    source = Source.from_arguments(arguments)
    workloads = select_workloads(arguments.names or ["main"])
    builds = {
        chr(ord("A") + index): start_build(text) for index, text in enumerate(arguments.build)
    }
    for name, build in builds.items():
        print(f"{name}: {build.call('get_location')}")
    baseline, *others = builds
    print("Workload", "Intercept", *builds, *(f"{name} / {baseline}" for name in others), sep=" | ")

    ratios = defaultdict(list)
    for workload in workloads:
        problem = workload.load(source)
        options = {"loss": problem.loss, "C": problem.C, "n_threads": arguments.threads}
        for build in builds.values():
            build.call("load", problem.X, problem.y, options)
        for fit_intercept in INTERCEPT_MODES[arguments.intercept]:
            calls = {name: partial(builds[name].call, "fit", fit_intercept) for name in builds}
            timings = time_alternately(calls, repeats=arguments.repeats)
            cells = [workload.name, fit_intercept, *map(format_timing, timings.values())]
            for name in others:
                ratio = timings[name].seconds / timings[baseline].seconds
                ratios[name, fit_intercept].append(ratio)
                cells.append(f"{ratio:.2f}")
            print(*cells, sep=" | ", flush=True)
    for (name, fit_intercept), values in ratios.items():
        print(
            f"Geometric mean of {name} / {baseline} over {len(values)} workloads, "
            f"{fit_intercept=}: {statistics.geometric_mean(values):.3f}"
        )


if __name__ == "__main__":
    main()
