"""Each test runs on three persisted replicas and on three volatile ones, which the tests share.

After each, no replica may have ended or passed its cap, there may have been no election, and every
replica must serve as before.
"""

import resource

import pytest

pytest.register_assert_rewrite("confined", "crowd", "wire")

from confined import Capped  # noqa: E402
from crowd import retried  # noqa: E402
from v1 import MIB, Client, op  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def many_files():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


@pytest.fixture(scope="session", params=[[], ["--volatile"]], ids=["persisted", "volatile"])
def server(request, tmp_path_factory):
    with Capped(tmp_path_factory.mktemp("data"), *request.param) as capped:
        capped.service().create_table("Orders")
        yield capped


@pytest.fixture
def replicas(server):
    """A client of each, the primary's first. `orders` and `jobs` are empty."""
    clients = [Client.of(server, replica) for replica in server.roles()]
    clients[0].run(op("orders", "create", kind="dictionary"), op("jobs", "create", kind="queue"))
    with server.unharmed():
        yield clients
        clients[0].until_nothing_is_held()
        clients[0].run(op("orders", "clear"), op("jobs", "clear"))
        for client in clients:
            assert retried(client.put, "orders", b"after", bytes(MIB))
            assert retried(client.get, "orders", b"after") == bytes(MIB)
        clients[0].clear("orders")


@pytest.fixture
def primary(replicas):
    return replicas[0]


@pytest.fixture
def secondary(replicas):
    return replicas[1]
