"""More connections than a replica keeps."""

import socket
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from http.client import HTTPSConnection

import pytest

from confined import Capped
from crowd import BEARER, Crowd, is_closed, request
from dev import until
from v1 import KIB, Client

# With 512 MiB.
STRANGERS, KNOWN = 1024, 2048


def newcomer(client):
    """On a connection of its own."""
    return Client(type(client.port)(client.port.number))


def count_open(connections):
    return sum(not is_closed(connection) for connection in connections)


def test_10_000_silent_connections_keep_nobody_out(primary):
    primary.put("orders", b"key", b"value")
    [kept] = primary.port.idle[-1:]
    with Crowd() as crowd:
        for _ in range(10_000):
            crowd.connect(primary.port.number)
        assert newcomer(primary).get("orders", b"key") == b"value"
        assert 0 < count_open(caller.socket for caller in crowd) <= STRANGERS
        assert not is_closed(kept.sock)


def test_10_000_idle_clients_are_all_served_and_give_way(primary):
    with Crowd() as crowd:
        for _ in range(10_000):
            crowd.connect(primary.port.number).ask(request("GET", "/v1/role")).send()
        assert crowd.run().outcomes() == {"200": 10_000}
        assert newcomer(primary).put("orders", b"key", b"value")
        until("few are left", lambda: count_open(it.socket for it in crowd) < KNOWN)


@pytest.mark.parametrize("count", [2500, pytest.param(10_000, marks=pytest.mark.long)])
def test_idle_connections_with_tls_keep_nobody_out(server, primary, count):
    address, trust = ("127.0.0.1", server.tls_port + server.roles()[0]), server.trust()

    def connect(has_key):
        plain = socket.create_connection(address)
        # One that is too slow for a crowded port is closed.
        with suppress(OSError):
            connection = stack.enter_context(trust.wrap_socket(plain, server_hostname="localhost"))
            if has_key:
                connection.sendall(b"".join(request("GET", "/v1/role")))
            return True
        return False

    with ExitStack() as stack, ThreadPoolExecutor(32) as pool:
        assert sum(pool.map(connect, [True, False] * (count // 2))) > KNOWN
        client = stack.enter_context(
            closing(HTTPSConnection("localhost", address[1], context=trust))
        )
        client.request("PUT", "/v1/dictionaries/orders/keys/key", b"value", BEARER)
        assert client.getresponse().status == 204


def test_heads_that_never_end_take_little_memory(server, primary):
    unfinished = b"GET /v1/role HTTP/1.1\r\nX: " + b"x" * 120 * KIB
    with Crowd() as crowd:
        # Were all of them kept, they would pass the cap.
        for _ in range(5000):
            crowd.connect(primary.port.number).ask([unfinished]).send()
        assert newcomer(primary).put("orders", b"key", b"value")


def test_a_flood_of_the_other_ports_keeps_no_probe_out(server, primary):
    ordinal = server.roles()[0]
    with Crowd() as crowd:
        for port in [server.peer_port, server.probe_port] * 400:
            crowd.connect(port + ordinal)
        assert primary.put("orders", b"key", b"value")
        with urllib.request.urlopen(f"http://127.0.0.1:{server.probe_port + ordinal}/readyz") as it:
            assert it.status == 200


def test_connections_leave_files_to_the_store(tmp_path):
    with Capped(tmp_path, open_files=1024) as server, server.unharmed(), Crowd() as crowd:
        client = Client.of(server, server.roles()[0])
        client.create("orders")
        for i in range(1500):
            caller = crowd.connect(client.port.number)
            if i % 2:
                caller.ask(request("GET", "/v1/role")).send()
        assert crowd.run().outcomes() == {"200": 750}
        # The log needs new files for this much.
        for _ in range(20):
            assert newcomer(client).put("orders", b"key", bytes(4096 * KIB))
