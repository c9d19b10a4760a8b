"""Keeps Dask on loopback. Import it before a cluster starts, and preload it in each worker."""

from distributed.comm import inproc

# Otherwise Dask learns this machine's address by connecting a socket towards a public one.
inproc.global_manager._ip = "127.0.0.1"

CLUSTER_SETTINGS = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",  # the default listens on every interface
    "worker_dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "preload": [__name__],
}
