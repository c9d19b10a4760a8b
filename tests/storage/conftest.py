"""Stores to test on: memory://, and an S3 server on loopback."""

import logging
import os
import socket
import uuid
from typing import NamedTuple

import fsspec
import pytest


class Store(NamedTuple):
    """An empty folder. It is read and written here without bloomx."""

    url: str

    def __truediv__(self, name):
        return f"{self.url}/{name}"

    @property
    def fs(self):
        return fsspec.url_to_fs(self.url, use_listings_cache=False)[0]

    def read(self, name):
        return self.fs.cat_file(self / name)

    def write(self, name, data):
        self.fs.pipe_file(self / name, data)
        return self / name

    def names(self):
        fs, folder = fsspec.url_to_fs(self.url, use_listings_cache=False)
        return sorted(os.path.relpath(path, folder) for path in fs.find(folder))


@pytest.fixture(scope="session")
def endpoint():
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    server.stop()


@pytest.fixture
def s3(endpoint, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "dummy",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_MAX_ATTEMPTS": "1",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    store = Store(f"s3://{uuid.uuid4().hex}")
    store.fs.mkdir(store.url)
    yield store
    store.fs.rm(store.url, recursive=True)


@pytest.fixture
def memory():
    store = Store(f"memory://{uuid.uuid4().hex}")
    yield store
    if store.names():
        store.fs.rm(store.url, recursive=True)


@pytest.fixture(params=["memory", "s3"])
def store(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def dead_endpoint():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture(autouse=True)
def _in_temporary_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
