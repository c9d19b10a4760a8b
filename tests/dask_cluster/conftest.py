import dask
import pytest


@pytest.fixture(autouse=True)
def _in_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _synchronous(request):
    """Tests that do not ask for the cluster run their tasks in this process."""
    scheduler = "distributed" if "client" in request.fixturenames else "sync"
    with dask.config.set(scheduler=scheduler):
        yield
