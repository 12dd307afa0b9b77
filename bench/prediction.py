"""Time ``predict`` on a whole data set and on one row, against LinearSVC with the same weights."""

from functools import partial

import numpy as np
from sklearn.svm import LinearSVC

import swiftmargin
from bench.results import Results, create_parser
from bench.timing import time_alternately
from bench.workloads import Source

DATASETS = ("imdb", "news20", "fashion_mnist", "dense-500-classes")
TRAINING_ROWS = 2000


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("datasets", nargs="*", default=DATASETS, help="default: %(default)s")
    arguments = parser.parse_args()
    source, results = Source.from_arguments(arguments), Results(arguments.output)
    for name in arguments.datasets:
        X, y = source.load(name)
        # The cost of a prediction does not depend on how good the model is.
        sample = np.random.default_rng(0).permutation(len(y))[:TRAINING_ROWS]
        model = swiftmargin.LinearClassifier(C=0.1).fit(X[sample], y[sample])
        peer = LinearSVC(C=0.1, tol=1.0).fit(X[sample], y[sample])
        # In place, so that the peer keeps the memory layout that its own fit chose.
        peer.coef_[:], peer.intercept_[:] = model.coef_, model.intercept_
        for case, rows in (("all rows", X), ("one row", X[:1])):
            calls = {
                "swiftmargin": partial(model.predict, rows),
                "peer": partial(peer.predict, rows),
            }
            timings = time_alternately(calls, repeats=arguments.repeats)
            np.testing.assert_array_equal(timings["swiftmargin"].result, timings["peer"].result)
            results.add_comparison(
                "prediction",
                f"{source.get_label(name)}, {case}",
                measured=1e3 * timings["peer"].seconds,
                baseline=1e3 * timings["swiftmargin"].seconds,
                unit="ms",
                ratio="LinearSVC / swiftmargin",
            )


if __name__ == "__main__":
    main()
