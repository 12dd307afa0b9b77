"""Each instruction set that the CPU supports gives the same models, within rounding."""

import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

SCRIPT = """
import sys
import numpy as np
from scipy import sparse
import swiftmargin as sm

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 37)) * (rng.random((300, 37)) < 0.5) / 4
y = rng.integers(0, 6, 300)
results = {"level": sm.instruction_set}
for storage, rows in {"dense": X, "sparse": sparse.csr_array(X, dtype=np.float32)}.items():
    for loss in ("squared_hinge", "logistic"):
        for solver in ("dual", "newton"):
            model = sm.LinearClassifier(loss, solver=solver, tol=1e-13).fit(rows, y)
            results[f"{storage} {loss} {solver}"] = model.decision_function(rows)
        fused = sm.LinearClassifier(loss, solver="dual", tol=1e-6, n_threads=1).fit(rows, y)
        results[f"{storage} {loss} fused"] = fused.result_.objective
    problem = sm.FiniteSum(rows, np.where(y > 2, 1, -1))
    results[f"{storage} paper"] = sm.accelerated_sgd(problem, step=0.1, rho=300, max_passes=3).coef
np.savez(sys.argv[1], **results)
"""


def run_script(level, *arguments):
    environment = os.environ | {"SWIFTMARGIN_INSTRUCTION_SET": level}
    command = [sys.executable, "-c", SCRIPT, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def test_instruction_sets_agree(tmp_path):
    results = {}
    for level in ("baseline", "avx2", "avx512"):
        run = run_script(level, tmp_path / f"{level}.npz")
        if "has no core for" not in run.stderr:
            assert run.returncode == 0, run.stderr
            result = dict(np.load(tmp_path / f"{level}.npz"))
            results[str(result.pop("level"))] = result
    if len(results) < 2:
        pytest.skip("the build or the CPU supports only one instruction set")

    first, *others = results.values()
    for other in others:
        for name in first:
            assert_allclose(other[name], first[name], rtol=2e-6, atol=2e-5, err_msg=name)


def test_unknown_instruction_set_is_rejected():
    assert "SWIFTMARGIN_INSTRUCTION_SET must be one of" in run_script("sse9").stderr
