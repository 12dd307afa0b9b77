"""Runs the rounds that the core's solvers ask for. See cpp/distributed/coordinator.hpp."""

import numpy as np

from swiftmargin._core import distributed as core_distributed
from swiftmargin._distributed import admm
from swiftmargin._distributed.block import Block, Bytes, Settings
from swiftmargin._distributed.cluster import Cluster, Future
from swiftmargin._distributed.metric import MetricCache, add_partial_sums
from swiftmargin._distributed.rotation import ColumnRotation
from swiftmargin._validation.arrays import Floats, Integers

_MAX_INLINE_REQUEST_BYTES = 2**16


class Coordinator:
    """One problem's state on the workers.

    Reductions end on the worker that holds block ``problem``, to balance concurrent problems.
    """

    def __init__(
        self, cluster: Cluster, settings: Settings, metrics: MetricCache, problem: int, seed: int
    ) -> None:
        self._cluster, self._settings, self._metrics = cluster, settings, metrics
        self._problem = problem
        self._rng = np.random.default_rng([seed, problem])
        self._row_states: list[Future] = [np.empty(0, np.uint8)] * len(cluster.blocks)
        self._admm_states: list[Future] = [None] * len(cluster.blocks)
        self._consensus: Future = None
        self._consensus_model: Future = None
        self.round_count = 0

    def reduce(self, request: Bytes, changes_state: bool) -> Bytes:
        cluster, problem = self._cluster, self._problem
        if len(request) > _MAX_INLINE_REQUEST_BYTES:
            # Upload it once. Unlike scattered data, the result of a task can be recomputed.
            request = cluster.submit(problem, np.asarray, request)
        if changes_state:
            results = cluster.map(Block.apply_request, problem, self._row_states, request)
            responses = cluster.select_fields(results, "response")
            self._row_states = cluster.select_fields(results, "state")
        else:
            responses = cluster.map(Block.execute_query, problem, self._row_states, request)
        total = cluster.reduce(problem, add_responses, responses, self._settings.n_columns)
        self.round_count += 1
        response: Bytes = cluster.fetch(total)
        return response

    def rotate_columns(
        self, columns: Integers, means: Floats, factor: Floats, penalties: Floats
    ) -> None:
        self._metrics.set_rotation(ColumnRotation.from_factor(columns, means, factor, penalties))

    def iterate_admm(
        self, initial_intercept: float, relaxation: float, admm_penalty: float
    ) -> admm.Report:
        cluster, problem = self._metrics.cluster, self._problem
        plan, metrics, inverse = self._metrics.get_metrics(admm_penalty)
        if self._consensus is None:
            self._set_consensus(
                cluster.submit(problem, admm.create_consensus, plan, initial_intercept)
            )
        seeds = self._rng.integers(2**63, size=len(metrics)).tolist()
        arguments = metrics, self._admm_states, self._consensus_model, relaxation, seeds
        self._admm_states = cluster.map(admm.update_block, problem, *arguments)
        terms = cluster.select_fields(self._admm_states, "partial_sum")
        total = cluster.reduce(problem, add_partial_sums, terms)
        self._set_consensus(
            cluster.submit(
                problem, admm.update_consensus, total, self._consensus, inverse, relaxation
            )
        )
        self.round_count += 1
        report: admm.Report = cluster.fetch(
            cluster.select_field(problem, self._consensus, "report")
        )
        return report

    def load_admm_solution(self) -> Floats:
        cluster, problem = self._metrics.cluster, self._problem
        self._row_states = cluster.map(admm.create_row_state, problem, self._admm_states)
        terms = cluster.map(admm.get_private_weights, self._admm_states)
        private = cluster.reduce(problem, add_partial_sums, terms)
        arguments = private, self._consensus_model, self._metrics.plan
        self.round_count += 1
        model: Floats = cluster.fetch(cluster.submit(problem, admm.assemble_model, *arguments))
        rotation = self._metrics.rotation
        return model if rotation is None else rotation.restore_model(model)

    def _set_consensus(self, consensus: Future) -> None:
        self._consensus = consensus
        self._consensus_model = self._metrics.cluster.select_field(
            self._problem, consensus, "model"
        )


def add_responses(responses: list[Bytes], n_columns: int) -> Bytes:
    """A wrapper for Dask tasks, because the core's function cannot be pickled."""
    return core_distributed.add_responses(responses, n_columns)
