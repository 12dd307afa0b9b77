"""Seeded training problems that span the supported ranges of scale, offset, C and weights."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from swiftmargin._core import base

from .reference import LOSSES, REGRESSOR_LOSSES, VECTOR_LOSSES, create_estimator

# Each entry maps the options of one random choice to their relative frequencies.
GENERAL = {
    "loss": dict.fromkeys(LOSSES, 1),
    # Inclusive ranges of the row count and the column count.
    "shape": {
        ((2, 8), (1, 12)): 25,
        ((9, 60), (1, 8)): 30,
        ((9, 60), (9, 30)): 20,
        ((4, 20), (20, 40)): 22,
        ((100, 300), (2, 12)): 2,
        ((10, 30), (60, 100)): 1,
    },
    "storage": {"dense": 5, "sparse": 3, "dense32": 1, "sparse32": 1},
    "scales": {"unit": 2, "common": 4, "per column": 3, "few columns": 1},
    "offsets": {"none": 5, "common": 2, "per column": 2, "timestamps": 1},
    "noise": {0.0: 2, 0.3: 2, 3.0: 1},
    "weights": {"unit": 11, "counts": 3, "normalized": 3, "spread": 3},
    "log10 C": {(-3, 3): 1, (-8, 18): 1},
    "tol": {1e-4: 8, 1e-2: 1, 1e-7: 1},
    "solver": {"auto": 2, "dual": 1, "newton": 1},
    "intercept": {"free": 2, "none": 1, "penalized": 1},
    # What differs in the data of the fit that precedes a warm start; None for a cold start.
    "change": {None: 12, "unit scale": 1, "scale": 2, "rows": 1, "targets": 1, "weights": 1},
}
# X' theta cancels almost completely, so a gap that ignores its rounding error is no bound.
HARD_MARGIN = GENERAL | {
    "loss": {"hinge": 1},
    "shape": {((4, 30), (1, 12)): 1},
    "scales": {"large": 1},
    "offsets": {"common": 1},
    "noise": {0.0: 1},
    "solver": {"auto": 1, "newton": 1},
    "intercept": {"free": 1},
}
# The weights shrink by 14 orders of magnitude or more, so incremental updates lose w = X' theta.
RESCALED_WARM_START = GENERAL | {
    "shape": {((3, 12), (30, 60)): 1},
    "scales": {"large": 1},
    "offsets": {"none": 1},
    "log10 C": {(-2, 1): 1},
    "solver": {"auto": 1, "dual": 1},
    "change": {"unit scale": 1},
}
MULTINOMIAL = GENERAL | {
    "loss": {"multinomial": 1},
    "shape": {((6, 60), (1, 8)): 6, ((6, 25), (9, 20)): 3, ((100, 200), (2, 6)): 1},
}
CRAMMER_SINGER = MULTINOMIAL | {"loss": {"crammer_singer": 1}}
DISTRIBUTIONS = [*[GENERAL] * 8, HARD_MARGIN, RESCALED_WARM_START]


@dataclass(frozen=True)
class RandomProblem:
    seed: int
    loss: str
    options: dict
    X: np.ndarray | sparse.csr_array
    y: np.ndarray
    """Real targets, or class indices 0, 1, ..."""
    weights: np.ndarray
    previous_data: tuple | None
    """For a warm start, the arguments of the preceding call to ``fit``."""
    traits: dict
    """How the data were drawn, for reports."""

    def fit(self, **overrides):
        """Return the fitted estimator. ``overrides`` replace entries of ``options``."""
        # On one thread, five classes or more are fused in float32.
        model = create_estimator(self.loss, **{"n_threads": 1} | self.options | overrides)
        # UserWarning includes ConvergenceWarning and the warning about zero weights.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            if self.previous_data is not None:
                model.fit(*self.previous_data)
            return model.fit(self.X, self.y, self.weights)

    def __str__(self):
        fields = {"seed": self.seed, "loss": self.loss, "shape": "{}x{}".format(*self.X.shape)}
        return " ".join(
            f"{name}={value:.2g}" if isinstance(value, float) else f"{name}={value}"
            for name, value in (fields | self.options | self.traits).items()
        )


def generate_problem(seed, distribution=None):
    """Return the problem of ``seed``. By default, the seed also selects the distribution."""
    rng = np.random.default_rng(seed)
    distribution = distribution or DISTRIBUTIONS[seed % len(DISTRIBUTIONS)]
    choices = {name: _choose(rng, frequencies) for name, frequencies in distribution.items()}
    loss, storage, noise, change = (choices[key] for key in ("loss", "storage", "noise", "change"))
    is_classification = loss not in REGRESSOR_LOSSES
    n_rows, n_columns = (int(rng.integers(low, high + 1)) for low, high in choices["shape"])
    n_classes = 2
    if loss in VECTOR_LOSSES or (is_classification and n_rows >= 10 and rng.random() < 0.08):
        n_classes = _choose(rng, {3: 1, 5: 2, 6: 1})

    density = rng.uniform(0.1, 0.9) if storage.startswith("sparse") else 1.0
    features = rng.normal(size=(n_rows, n_columns)) * (rng.random((n_rows, n_columns)) < density)
    scales = _draw_scales(rng, choices["scales"], n_columns)
    offsets = _draw_offsets(rng, choices["offsets"], n_columns)
    X = (features + offsets) * scales

    scores = features @ rng.normal(size=n_columns) / np.sqrt(density * n_columns)
    scores += noise * rng.normal(size=n_rows)
    options = _draw_options(rng, choices)
    if is_classification:
        y = _draw_labels(rng, scores, n_classes)
    else:
        # Exact linear targets would leave an optimum that is determined by rounding alone.
        target_scale = 10 ** _choose(rng, {0.0: 3, rng.uniform(-4, 4): 1})
        target_offset = _choose(rng, {0.0: 2, 1.0: 2, 10 ** rng.uniform(0, 6): 1})
        y = scores + 0.01 * rng.normal(size=n_rows) + target_offset
        y = LOSSES[loss].convert_targets(y) * target_scale
        if loss == "poisson":  # For constant targets the minimum is 0, which no float64 attains.
            y[1] = y[0] + target_scale
        if "delta" in LOSSES[loss].parameters:
            options["delta"] = target_scale * _choose(rng, {1e-5: 1, 0.01: 2, 0.3: 6, 2.0: 1})
        if "quantile" in LOSSES[loss].parameters:
            options["quantile"] = _choose(rng, {0.001: 1, 0.1: 2, 0.5: 3, 0.95: 2})
        if "epsilon" in LOSSES[loss].parameters:
            options["epsilon"] = target_scale * _choose(rng, {0.0: 1, 0.01: 2, 0.3: 6, 2.0: 1})

    # One row of each class, or one row of a regression, keeps a positive weight.
    required_rows = np.unique(y, return_index=True)[1] if is_classification else [0]
    required_rows = [0, 1] if loss == "poisson" else required_rows
    weights = _draw_weights(rng, choices["weights"], n_rows, required_rows)
    previous_data = None
    if change is not None:
        options["warm_start"] = True
        previous_X, *previous_targets = _draw_previous_data(rng, change, X, scales, y, weights)
        previous_data = (_convert_storage(previous_X, storage), *previous_targets)
    # Keeps deviations far from "constant to rounding", where the penalty is discontinuous.
    if rng.random() < 0.15 and (choices["weights"] != "spread" or not offsets.any()):
        options["standardize"] = True

    traits = {
        "classes": n_classes if is_classification else None,
        "storage": storage,
        "scales": f"{scales.min():.0e}..{scales.max():.0e}",
        "offset": float(abs(offsets).max()),
        "noise": noise,
        "weights": choices["weights"],
        "changed": change,
    }
    X = _convert_storage(X, storage)
    return RandomProblem(seed, loss, options, X, y, weights, previous_data, traits)


def generate_l1_problem(seed, distribution=None):
    """Return the problem of ``seed`` with an L1 term. C is usually within a path's range."""
    problem, rng = generate_problem(seed, distribution), np.random.default_rng([seed, 1])
    ratios = {0.01: 1, 0.5: 2, 0.999: 1} | ({1.0: 8} if base.LOSSES[problem.loss].is_smooth else {})
    options = problem.options | {"l1_ratio": _choose(rng, ratios), "solver": "auto"}
    if options.pop("max_passes", None) is not None and rng.random() < 0.3:
        options |= {"solver": "newton", "max_passes": int(rng.integers(1, 30))}
    if rng.random() < 0.7:
        X = sparse.csr_array(problem.X, dtype=float).toarray()
        size = 1.0 if options.get("standardize") else X.std(axis=0).max() or 1.0
        size *= np.linalg.norm(problem.weights) * (problem.y.std() or 1.0)
        options["C"] = float(np.clip(10 ** rng.uniform(-1, 4) / size, 1e-20, 1e20))
    return replace(problem, options=options)


def _choose(rng, frequencies):
    """Return a key of ``frequencies`` with a probability proportional to its value."""
    values = np.array(list(frequencies.values()))
    return list(frequencies)[rng.choice(len(values), p=values / values.sum())]


def _draw_scales(rng, kind, n_columns):
    low, high = np.sort(rng.uniform(-8, 12, 2))
    exponents = {
        "unit": np.zeros(n_columns),
        "common": np.full(n_columns, rng.uniform(-8, 12)),
        "large": np.full(n_columns, rng.uniform(7, 12)),
        "per column": rng.uniform(low, high, n_columns),
        "few columns": rng.uniform(-8, 12, n_columns) * (rng.random(n_columns) < 0.2),
    }
    return 10 ** exponents[kind]


def _draw_offsets(rng, kind, n_columns):
    """Return each column's mean, as a multiple of its scale."""
    offsets = {
        "none": np.zeros(n_columns),
        "common": np.full(n_columns, 10 ** rng.uniform(0, 6)),
        "per column": 10 ** rng.uniform(0, 6, n_columns) * rng.choice([-1, 1], n_columns),
        "timestamps": 1e6 * (rng.random(n_columns) < 0.25),
    }
    return offsets[kind]


def _draw_labels(rng, scores, n_classes):
    """Return class indices by rank of score, so that every class has a row."""
    ranks = scores.argsort().argsort()
    if n_classes > 2:
        return ranks * n_classes // len(ranks)
    negative_count = _choose(rng, {len(ranks) // 2: 1, int(rng.integers(1, len(ranks))): 1})
    return (ranks >= negative_count).astype(int)


def _draw_weights(rng, kind, n_rows, required_rows):
    counts = rng.integers(0, 4, n_rows).astype(float)
    counts[required_rows] = 1.0
    weights = {
        "unit": np.ones(n_rows),
        "counts": counts,
        "normalized": rng.dirichlet(np.ones(n_rows)),
        "spread": 10 ** rng.uniform(-4, 4, n_rows),
    }
    return weights[kind]


def _draw_options(rng, choices):
    options = {
        "C": 10 ** rng.uniform(*choices["log10 C"]),
        "tol": choices["tol"],
        "solver": choices["solver"],
        "fit_intercept": choices["intercept"] != "none",
    }
    if choices["intercept"] == "penalized":
        options["intercept_scaling"] = 10 ** rng.uniform(-2, 3)
    if options["solver"] == "dual":
        options["max_passes"] = _choose(rng, {2: 1, 20: 1, 300: 4})
    elif options["solver"] == "newton" and rng.random() < 0.15:
        options["max_passes"] = int(rng.integers(1, 20))
    return options


def _draw_previous_data(rng, change, X, scales, y, weights):
    """Return (X, y, weights) that differ from the given ones in the aspect ``change``."""
    order = rng.permutation(len(y))
    if change == "unit scale":
        return X / scales, y, weights
    if change == "scale":
        return X / scales * 10 ** rng.uniform(-8, 12), y, weights
    if change == "rows":
        return X + scales * rng.normal(size=X.shape), y, weights
    if change == "targets":
        return X, y[order], weights[order]
    return X, y, 10 ** rng.uniform(-2, 2, len(y))


def _convert_storage(X, storage):
    X = X.astype(np.float32 if storage.endswith("32") else np.float64)
    return sparse.csr_array(X) if storage.startswith("sparse") else X
