"""Each bound, averaged over seeds, with a negative control: a setting that violates it.

Most problems here are f = sum of curvature_j (w_j - w*_j)^2 / 2 with one coordinate for each row.
Then L and mu are the extreme curvatures, and both growth constants are exactly the dimension.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import swiftmargin as sm
from swiftmargin import bounds


def make_diagonal_problem(curvatures, solution, noise=0.0):
    """Each row occurs twice, with targets ``noise`` above and below the solution's score."""
    X = np.diag(np.sqrt(len(curvatures) * curvatures))
    y = np.concatenate([X @ solution + noise, X @ solution - noise])
    return sm.FiniteSum(np.vstack([X, X]), y, loss="squared", n_threads=1)


def compute_max_ratio(
    bound,
    solver,
    problem,
    n_steps,
    *,
    seed_count=40,
    metric=lambda snapshot: snapshot.loss,
    **overrides,
):
    """Return the largest ratio of the mean of ``metric`` to the bound, at 20 points of the run."""
    options = bound.options | overrides | {"tol": 0, "max_passes": n_steps / problem.n_samples}
    options["measure_every"] = options["max_passes"] / 20
    means = np.zeros(21)
    for seed in range(seed_count):
        snapshots = []
        result = solver(problem, random_state=seed, callback=snapshots.append, **options)
        if result.stop_reason == "diverged":
            return np.inf
        values = [metric(snapshot) for snapshot in snapshots]
        means += np.pad(values, (0, 21 - len(values)), "edge") / seed_count
    return (means / bound(np.linspace(0, n_steps, 21)))[1:].max()


CURVATURES = np.geomspace(1e-3, 1, 8)
SOLUTION = np.sqrt(CURVATURES[0] / CURVATURES)
CONSTANTS = {"rho": 8, "L": 1, "distance": np.linalg.norm(SOLUTION)}
STRONGLY_CONVEX = CONSTANTS | {"mu": CURVATURES[0], "gap": 8 * CURVATURES[0] / 2}


def test_theorem_1():
    run = (
        bounds.theorem_1(**STRONGLY_CONVEX),
        sm.accelerated_sgd,
        make_diagonal_problem(CURVATURES, SOLUTION),
        3000,
    )
    assert 0.1 < compute_max_ratio(*run) <= 1
    assert compute_max_ratio(*run, rho=32) > 1
    assert compute_max_ratio(*run, rho=1) > 1
    assert compute_max_ratio(*run, mu=None) > 1


def test_theorem_2():
    bound, problem = bounds.theorem_2(**CONSTANTS), make_diagonal_problem(CURVATURES, SOLUTION)
    assert 0.1 < compute_max_ratio(bound, sm.accelerated_sgd, problem, 2000) <= 1
    assert compute_max_ratio(bound, sm.accelerated_sgd, problem, 2000, rho=100) > 1
    # The variant with plain Nesterov momentum, whose claimed rate is better by a factor of rho.
    assert compute_max_ratio(bound, sm.accelerated_sgd, problem, 2000, rho=1) > 1


def test_theorem_3_nonconvex():
    start = np.array([2.0, -1.0, 0.5, 2.5])
    problem = sm.Objective(
        lambda w, rows: 4 * np.mean(1 - np.cos(w[rows])),
        lambda w, rows: 4 * np.sin(w) * np.bincount(rows, minlength=4) / len(rows),
        n_samples=4,
        n_parameters=4,
    )
    bound = bounds.theorem_3(rho=4, L=1, gap=problem.value(start))

    def compute_ratio(step):
        options = {"coef_init": start, "tol": 0, "max_passes": 10, "measure_every": 0.25}
        runs = [sm.sgd(problem, step=step, random_state=seed, **options) for seed in range(30)]
        # The proof bounds the mean over the iterates, which is at least their minimum.
        return np.mean([np.sum(run.history.gradient_norm[:40] ** 2) / 40 for run in runs]) / bound(
            40
        )

    assert 0.5 < compute_ratio(bound.options["step"]) <= 1
    assert compute_ratio(bound.options["step"] / 2) > 1


def test_theorem_4_without_strong_convexity():
    curvatures = np.array([0.0, 1.0] + [0.8] * 48)
    problem = make_diagonal_problem(curvatures, np.ones(50))
    bound = bounds.theorem_4(rho=50, L=1, mu=0.8, gap=curvatures.sum() / 2)
    assert 0.9 < compute_max_ratio(bound, sm.sgd, problem, 120) <= 1
    for factor in (0.5, 2):
        assert compute_max_ratio(bound, sm.sgd, problem, 120, step=factor / 50) > 1


def test_theorem_5():
    problem = make_diagonal_problem(np.array([1.0] + [0.8] * 49), np.ones(50))
    bound = bounds.theorem_5(rho=problem.L_max / problem.L, L=problem.L, mu=0.8, distance=50**0.5)
    distance = {"metric": lambda snapshot: np.sum((snapshot.coef - 1) ** 2)}
    assert 0.9 < compute_max_ratio(bound, sm.sgd, problem, 120, **distance) <= 1
    for factor in (0.5, 2):
        assert compute_max_ratio(bound, sm.sgd, problem, 120, step=factor / 50, **distance) > 1


def test_theorem_6():
    problem = make_diagonal_problem(np.array([1.0] + [0.01] * 7), np.array([0.0] + [1.0] * 7))
    bound = bounds.theorem_6(rho=8, L=1, distance=7**0.5)
    assert bound.options == {"step": 1 / 32, "average": True}
    assert_allclose(bound(10), 8 * 8 * 7 / (3 * 10))
    assert 0.25 < compute_max_ratio(bound, sm.sgd, problem, 20_000, seed_count=10) <= 1
    assert compute_max_ratio(bound, sm.sgd, problem, 20_000, seed_count=10, step=1 / 128) > 1


@pytest.mark.parametrize(
    ("theorem", "constants"), [(bounds.theorem_7, STRONGLY_CONVEX), (bounds.theorem_8, CONSTANTS)]
)
def test_theorems_7_and_8(theorem, constants):
    problem = make_diagonal_problem(CURVATURES, SOLUTION, noise=0.1)
    bound = theorem(sigma=0.1 * np.sqrt(CURVATURES.sum()), **constants)
    run = sm.accelerated_sgd, problem, 2000
    excess = {"metric": lambda snapshot: snapshot.loss - 0.1**2 / 2}
    assert 0.02 < compute_max_ratio(bound, *run, **excess) <= 1
    assert compute_max_ratio(theorem(sigma=0, **constants), *run, **excess) > 1
    assert compute_max_ratio(bound, *run, rho=2, **excess) > 1


def test_mistake_bounds():
    margin = 0.2
    problem = sm.FiniteSum(*sm.datasets.make_separable(20, 5, margin=margin))
    averaged = bounds.sgd_mistakes(margin=margin)
    stochastic = bounds.accelerated_sgd_mistakes(margin=margin, n_samples=20, L=problem.L)
    batch = bounds.accelerated_gd_mistakes(margin=margin, L=problem.L)
    assert_allclose(averaged(10), 16 / (3 * margin**2 * 10))
    assert_allclose(stochastic(10), 4 * 20**2 * problem.L / (margin**6 * 11**2))
    assert_allclose(batch(10), 4 * problem.L / (margin**2 * 11**2))

    def get_squared_hinge(snapshot):
        assert problem.error_rate(snapshot.coef) <= 2 * snapshot.loss  # Lemma 2.
        return 2 * snapshot.loss

    for bound, solver, n_steps in ((averaged, sm.sgd, 1000), (stochastic, sm.accelerated_sgd, 2e4)):
        run = bound, solver, problem, n_steps
        assert compute_max_ratio(*run, seed_count=10, metric=get_squared_hinge) <= 1
        assert (
            compute_max_ratio(
                *run, seed_count=10, metric=get_squared_hinge, step=bound.options["step"] / 100
            )
            > 1
        )

    required_steps = next(k for k in range(1000) if batch(k) < 1 / 20)
    result = sm.accelerated_gd(problem, tol=0, max_passes=required_steps, **batch.options)
    assert (2 * result.history.loss <= batch(result.history.steps)).all()
    assert problem.error_rate(result.coef) == 0


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (lambda: bounds.theorem_2(rho=0.5, L=1, distance=1), "rho"),
        (lambda: bounds.theorem_2(rho=2, L=np.inf, distance=1), "L"),
        (lambda: bounds.theorem_2(rho=2, L=1, distance=1, step=0.6), "step"),
        (lambda: bounds.theorem_4(rho=2, L=1, mu=2, gap=1), "mu"),
        (lambda: bounds.sgd_mistakes(margin=0.1, step=1), "step"),
        (lambda: bounds.sgd_mistakes(margin=0), "margin"),
        (lambda: bounds.sgd_mistakes(margin=0.1)(-1), "steps"),
    ],
)
def test_invalid_constants_are_rejected(call, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        call()
