"""Redraws the paper's Figures 1 to 4, over several seeds.

python -m bench.figures [--data DIRECTORY] [--output DIRECTORY] [synthetic] [covtype] [protein]
"""

import argparse
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from sklearn.preprocessing import scale

import swiftmargin as sm
from bench.workloads import Source

MARGINS = (0.1, 0.05, 0.01, 0.005)
SYNTHETIC_PASSES, RBF_PASSES = 50, 30
RHO_GRID = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0)
# A fraction of the median distance. At the median itself, no method approaches the interpolation
# that the paper assumes.
BANDWIDTH_FRACTION = 1 / 6
# Figures 1 and 2 have the tuned methods, and Figures 3 and 4 add the line search.
TUNED = ("SGD(T)", "Acc-SGD(T)", "automatic")
ALL_METHODS = (*TUNED, "SGD(LS)", "Acc-SGD(LS)")
LOWEST_LOSS = 1e-12

Runs = Mapping[str, list[sm.Result]]


def compute_summed_smoothness(problem: sm.FiniteSum) -> float:
    """Return the paper's L, the largest eigenvalue of X'X: n times the mean loss's smoothness."""
    return problem.L * problem.n_samples


def run_methods(problem: sm.FiniteSum, rho: float, passes: int, seed: int) -> dict[str, sm.Result]:
    L = compute_summed_smoothness(problem)
    common = {"tol": 0, "max_passes": passes, "random_state": seed}
    return {
        "SGD(T)": sm.sgd(problem, step=1 / L, **common),
        "Acc-SGD(T)": sm.accelerated_sgd(problem, step=1 / (rho * L), rho=rho, **common),
        "automatic": sm.accelerated_sgd(problem, **common),
        "SGD(LS)": sm.sgd(problem, step="line_search", **common),
        "Acc-SGD(LS)": sm.accelerated_sgd(problem, step="line_search", **common),
    }


def group_by_method(seeds: list[dict[str, sm.Result]]) -> Runs:
    runs = defaultdict(list)
    for results in seeds:
        for method, result in results.items():
            runs[method].append(result)
    return runs


def run_synthetic(margin: float, n_seeds: int) -> Runs:
    def run(seed: int) -> dict[str, sm.Result]:
        problem = sm.FiniteSum(*sm.datasets.make_separable(margin=margin, random_state=seed))
        return run_methods(problem, 1 / margin, SYNTHETIC_PASSES, seed)

    return group_by_method([run(seed) for seed in range(n_seeds)])


def run_rbf(source: Source, name: str, n_seeds: int) -> Runs:
    """Each seed draws its own rows. The first also chooses rho, as the paper does, from a grid."""
    X, y = source.load(name)
    seeds, rho = [], None
    for seed in range(n_seeds):
        rows = np.random.default_rng(seed).permutation(len(y))[: 8000 if source.data else 1000]
        points = scale(X[rows]).astype(np.float32)
        bandwidth = BANDWIDTH_FRACTION * sm.datasets.median_bandwidth(points)
        features = sm.datasets.rbf_features(points, bandwidth=bandwidth)
        # Class 1 is the usual target of both: the second cover type, and homologous proteins.
        problem = sm.FiniteSum(features, y[rows] == 1)
        if rho is None:
            L = compute_summed_smoothness(problem)
            rho = sm.search_rho(problem, RHO_GRID, L=L, max_passes=10, measure_every=10)[0].rho
        seeds.append(run_methods(problem, rho, RBF_PASSES, seed))
    return group_by_method(seeds)


def draw_panels(panels: Mapping[str, Runs], methods: tuple[str, ...], path: Path) -> None:
    columns = min(len(panels), 2)
    rows = len(panels) // columns
    figure = Figure(figsize=(4.6 * columns, 3.3 * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False).ravel()
    for ax, (title, runs) in zip(axes, panels.items(), strict=True):
        sm.plot.loss({method: runs[method] for method in methods}, ax=ax)
        ax.set(title=title, ylim=(max(ax.get_ylim()[0], LOWEST_LOSS), min(ax.get_ylim()[1], 2)))
        ax.get_legend().set_visible(ax is axes[-1])
    figure.savefig(path, dpi=72)


def print_losses(panels: Mapping[str, Runs], passes: tuple[int, ...]) -> None:
    """Print the median of the mean squared hinge, which is twice the loss."""
    for title, runs in panels.items():
        print(f"{title}\n  passes" + "".join(f"{method:>13}" for method in ALL_METHODS))
        for count in passes:
            losses = [
                np.median([run.history.loss[: count + 1][-1] for run in runs[method]])
                for method in ALL_METHODS
            ]
            print(f"  {count:6}" + "".join(f"{2 * loss:13.1e}" for loss in losses))


def main() -> None:
    parts = ("synthetic", "covtype", "protein")
    parser = argparse.ArgumentParser(description=__doc__)
    Source.add_arguments(parser)
    parser.add_argument("--output", type=Path, default=Path("build/figures"), metavar="DIRECTORY")
    parser.add_argument("--seeds", type=int, default=3, choices=range(1, 101), metavar="N")
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)} (default: all)")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"unknown part {unknown.pop()!r}")
    source = Source.from_arguments(arguments)
    arguments.output.mkdir(parents=True, exist_ok=True)

    for part in arguments.parts or parts:
        if part == "synthetic":
            panels = {f"margin {m}": run_synthetic(m, arguments.seeds) for m in MARGINS}
            names, passes = ("figure1", "figure3"), (1, 5, 20, SYNTHETIC_PASSES)
        else:
            runs = run_rbf(source, part, arguments.seeds)
            title = part if source.is_real(part) else f"{part} (generated)"
            panels = {f"{title}, rho = {runs['Acc-SGD(T)'][0].rho:g}": runs}
            names, passes = (f"figure2-{part}", f"figure4-{part}"), (1, 10, RBF_PASSES)
        print_losses(panels, passes)
        for name, methods in zip(names, (TUNED, ALL_METHODS), strict=True):
            draw_panels(panels, methods, arguments.output / f"{name}.png")
    print(f"The figures are in {arguments.output}.")


if __name__ == "__main__":
    main()
