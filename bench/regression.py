"""Time Poisson, quantile, Huber and epsilon-insensitive regression against their peers.

A peer gets the loosest tolerance at which its objective is within 1e-4 of the optimum.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix, hstack
from sklearn.preprocessing import OneHotEncoder, scale

from bench import peer_comparison
from bench.peer_comparison import Problem

FLIGHT_COUNT = 100_000
# The loss, its parameter and the peers. LIBLINEAR's only quantile is the median.
FLIGHT_WORKLOADS = {
    "flights-median": ("quantile", 0.5, ["rehline", "liblinear-multicore"]),
    "flights-quantile-0.9": ("quantile", 0.9, ["rehline"]),
    "flights-huber": ("huber", 0.3, ["rehline"]),
    "flights-epsilon-insensitive": ("epsilon_insensitive", 0.1, ["rehline", "liblinear-multicore"]),
}
POISSON_PEERS = ["scikit-learn newton-cholesky", "glum", "scikit-learn lbfgs"]
WORKLOADS = ["freMTPL2-poisson", *FLIGHT_WORKLOADS]


def load_claims(data: Path) -> Problem:
    """Return claims per year of exposure, against one-hot categories and deciles."""
    frame = pd.read_csv(data / "tabular" / "freMTPL2freq.csv.xz")
    categories = frame[["Area", "VehPower", "VehBrand", "VehGas", "Region"]].assign(
        **{name: pd.qcut(frame[name], 10, labels=False) for name in ("VehAge", "DrivAge")}
    )
    numbers = scale(np.log(frame[["BonusMalus", "Density"]]))
    X = csr_matrix(hstack([OneHotEncoder().fit_transform(categories), numbers]))
    exposure = frame["Exposure"].to_numpy()
    return Problem(X, frame["ClaimNb"].to_numpy() / exposure, exposure, "poisson", np.ones(1), 0.0)


def list_workloads(names: list[str], data: Path) -> Iterator[tuple[str, Problem, list[str]]]:
    if WORKLOADS[0] in names:
        yield WORKLOADS[0], load_claims(data), POISSON_PEERS
    frame = pd.read_csv(data / "tabular" / "flights.csv.xz").dropna()
    frame = frame.sample(FLIGHT_COUNT, random_state=0)
    numbers = scale(frame[["dep_delay", "air_time", "distance", "hour"]])
    indicators = OneHotEncoder().fit_transform(frame[["carrier", "origin", "month"]]).toarray()
    X, y = np.ascontiguousarray(np.hstack([numbers, indicators])), scale(frame["arr_delay"])
    for name, (loss, parameter, peers) in FLIGHT_WORKLOADS.items():
        if name in names:
            yield name, Problem(X, y, np.ones(len(y)), loss, np.array([0.1]), 0.0, parameter), peers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", choices=WORKLOADS, help="(default: all)")
    peer_comparison.add_arguments(parser)
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("--data is required")
    workloads = list_workloads(arguments.workloads or WORKLOADS, arguments.data)
    list(peer_comparison.compare_workloads(workloads, arguments))


if __name__ == "__main__":
    main()
