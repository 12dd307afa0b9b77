"""Time ``check_growth`` against one default fit, and print its report."""

from collections.abc import Callable
from functools import partial
from typing import Any

import swiftmargin
from bench.results import Results, create_parser
from bench.timing import time_alternately
from bench.workloads import Source

DATASETS = ("imdb", "tripadvisor", "a9a", "protein", "covtype")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("datasets", nargs="*", default=DATASETS, help="default: %(default)s")
    arguments = parser.parse_args()
    source, results = Source.from_arguments(arguments), Results(arguments.output)
    for name in arguments.datasets:
        X, y = source.load(name)
        calls: dict[str, Callable[[], Any]] = {
            "check": partial(swiftmargin.check_growth, X, y),
            "fit": partial(swiftmargin.LinearClassifier().fit, X, y),
        }
        timings = time_alternately(calls, repeats=arguments.repeats)
        print(f"\n{timings['check'].result}\n")
        results.add_comparison(
            "checker",
            source.get_label(name),
            measured=timings["check"].seconds,
            baseline=timings["fit"].seconds,
            unit="s",
            ratio="check_growth / default fit",
        )


if __name__ == "__main__":
    main()
