"""Time a 10-value, 5-fold search over C, with its refit, against GridSearchCV over LinearSVC.

With --defaults, time the default search against one default fit instead.
"""

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import LinearSVC

import swiftmargin
from bench.results import Results, create_parser
from bench.timing import time_alternately
from bench.workloads import Source

C_GRID = np.logspace(-2, 1, 10)
N_FOLDS = 5


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("dataset", nargs="?", default="imdb", help="default: %(default)s")
    parser.add_argument("--defaults", action="store_true", help="compare with a default fit")
    arguments = parser.parse_args()
    source, results = Source.from_arguments(arguments), Results(arguments.output)
    X, y = source.load(arguments.dataset)

    if arguments.defaults:
        default_calls = {
            "search": lambda: swiftmargin.LinearClassifierCV().fit(X, y),
            "fit": lambda: swiftmargin.LinearClassifier().fit(X, y),
        }
        timings = time_alternately(default_calls, repeats=arguments.repeats)
        results.add_comparison(
            "search",
            f"{source.get_label(arguments.dataset)}, defaults",
            measured=timings["search"].seconds,
            baseline=timings["fit"].seconds,
            unit="s",
            ratio="LinearClassifierCV / LinearClassifier",
        )
        return

    # Both libraries keep their default tolerance and solve the same problems on the same folds.
    search = swiftmargin.LinearClassifierCV(Cs=C_GRID, cv=N_FOLDS, fit_intercept=False)
    peer = GridSearchCV(LinearSVC(fit_intercept=False), {"C": C_GRID}, cv=N_FOLDS, n_jobs=2)
    calls = {"swiftmargin": lambda: search.fit(X, y), "peer": lambda: peer.fit(X, y)}
    timings = time_alternately(calls, repeats=arguments.repeats)
    print(f"Chosen C: {search.C_:.3g} by swiftmargin, {peer.best_params_['C']:.3g} by GridSearchCV")
    results.add_comparison(
        "search",
        source.get_label(arguments.dataset),
        measured=timings["peer"].seconds,
        baseline=timings["swiftmargin"].seconds,
        unit="s",
        ratio="GridSearchCV on two jobs / LinearClassifierCV",
    )


if __name__ == "__main__":
    main()
