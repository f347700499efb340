import pytest

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="session")
def workers(tmp_path_factory):
    """Two worker processes on the loopback interface. One that is killed is started again."""
    import dask

    with (
        dask.config.set({"temporary-directory": str(tmp_path_factory.mktemp("dask"))}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        ) as started,
    ):
        yield started


@pytest.fixture
def cluster(workers):
    """An open client, to which the package's work moves."""
    with distributed.Client(workers) as client:
        client.wait_for_workers(2)
        yield client
