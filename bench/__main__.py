"""Time training against the peers. The method is in this package's docstring."""

import logging
from importlib.util import find_spec

from bench import report, training
from bench.results import Results, create_parser
from bench.workloads import WORKLOAD_HELP, WORKLOADS, Source, select_workloads


def main() -> None:
    parser = create_parser(__doc__)
    parser.prog = "python -m bench"
    parser.add_argument(
        "names", nargs="*", metavar="workload", help=f"{WORKLOAD_HELP} (default: all)"
    )
    parser.add_argument(
        "--cap", dest="timeout", type=float, default=30.0, help="timeout of a trial, in seconds"
    )
    parser.add_argument("--tune-only", action="store_true", help="only fill the tuning cache")
    parser.add_argument("--verbose", action="store_true", help="print every trial")
    arguments = parser.parse_args()
    workloads = select_workloads(arguments.names or WORKLOADS)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("bench").setLevel(logging.INFO if arguments.verbose else logging.WARNING)

    source = Source.from_arguments(arguments)
    if arguments.tune_only:
        for workload in workloads:
            best = training.find_fastest_peer(workload, source, timeout=arguments.timeout)
            print(
                f"{workload.name}: {best.setting}: {best.status}, {best.seconds:.3g} s", flush=True
            )
        return

    results = Results(arguments.output)
    print(" | ".join(report.TRAINING_COLUMNS))
    for workload in workloads:
        record = training.measure_workload(
            workload, source, timeout=arguments.timeout, repeats=arguments.repeats
        )
        results.add("training", workload.name, record)
        print(" | ".join(report.format_training_row(workload.name, record)), flush=True)
    print(report.format_summary(results.content))
    if find_spec("matplotlib"):
        report.draw_chart(results.content, arguments.output / "training.svg")
    else:
        print("The chart was skipped: it requires Matplotlib, from the plot extra.")


if __name__ == "__main__":
    main()
