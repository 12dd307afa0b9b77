import pytest

pytest.importorskip("distributed")

import dask
from distributed import Client, LocalCluster


@pytest.fixture(scope="package")
def client():
    cluster = LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        worker_dashboard_address="127.0.0.1:0",
    )
    # By default, the cluster closes a killed worker's nanny if the restart takes more than 15 s.
    config = {"distributed.deploy.lost-worker-timeout": "10 minutes"}
    with cluster, dask.config.set(config), Client(cluster) as connected:
        yield connected
