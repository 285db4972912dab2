"""Input that is too large or too deep, and callers who have no right to send any."""

import socket
import ssl
from contextlib import suppress

from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.events import ResponseReceived

from confined import make_identity
from crowd import BEARER, JSON, Crowd, head, request, sas
from v1 import KIB, MIB

BATCH = {"Content-Type": "multipart/mixed; boundary=b"}


def test_oversized_and_deeply_nested_bodies_are_refused_however_many_come(replicas):
    entity, token = "/Orders(PartitionKey='p',RowKey='r')", sas()
    enqueue = b'{"operations":[{"collection":"jobs","enqueue":{"values":['

    def operations(body):
        return request("POST", "/v1/operations", body)

    cases = [
        (operations(bytes(17 * MIB)), "413 RequestTooLarge"),
        (request("PUT", f"{entity}?{token}", bytes(5 * MIB), JSON), "413 RequestBodyTooLarge"),
        (operations(enqueue + b"[" * 15 * MIB), "400 InvalidRequest"),
        # Parsed, each of these would take twenty times its size.
        (operations(enqueue + b'"",' * 5 * MIB + b'""]}}]}'), "400 TooManyOperations"),
        (operations(enqueue + b"[[[[[[[]]]]]]]," * MIB + b"0]}}]}"), "400 TooManyOperations"),
        (request("PUT", f"{entity}?{token}", b'{"A":' * 800_000, JSON), "400 InvalidInput"),
        (request("POST", f"/$batch?{token}", b"--b\r\n" * 800_000, BATCH), "400 InvalidInput"),
        (request("GET", f"/Orders?{token}&$filter={'(' * 50_000}", b"", JSON), "400 InvalidInput"),
    ]
    for parts, outcome in cases:
        with Crowd() as crowd:
            for i in range(6):
                crowd.connect(replicas[i % 2].port.number).ask(parts)
            assert set(crowd.run().outcomes()) - {"503 Overloaded", "503 ServerBusy"} == {outcome}


def test_a_head_is_bounded_in_size_and_in_headers(primary):
    def outcomes(headers):
        with Crowd() as crowd:
            crowd.connect(primary.port.number).ask(
                request("GET", "/v1/role", b"", BEARER | headers)
            )
            return set(crowd.run().outcomes())

    assert outcomes({"X": "x" * 120 * KIB}) == {"200"}
    # The reset can overtake the answer.
    assert outcomes({"X": "x" * 300 * KIB}) <= {"431", "closed"}
    assert outcomes({f"X{i}": "" for i in range(101)}) == {"431"}


def test_nothing_is_kept_of_the_bodies_of_callers_who_are_not_authorized(server, primary):
    """Each sends all but the last byte. Any that were kept would take the room of large bodies."""
    entity, body = "/Orders(PartitionKey='p',RowKey='r')", bytes(4 * MIB)
    heads = {
        head("PUT", "/v1/dictionaries/orders/keys/key", len(body), {}): "401 Unauthorized",
        head("GET", "/v1/openapi.json", len(body), {}): "200",
        head("PUT", entity, len(body), JSON): "403 AuthenticationFailed",
        head("OPTIONS", entity, len(body), JSON): "400 MissingRequiredHeader",
        head("POST", f"/$batch?{sas()}x", len(body), BATCH): "403 AuthenticationFailed",
        head("PUT", f"{entity}?{sas('r')}", len(body), JSON): "403 AuthorizationPermissionMismatch",
        head(
            "POST", f"/$batch?{sas('r')}", len(body), BATCH
        ): "403 AuthorizationPermissionMismatch",
    }
    ordinal = server.roles()[0]
    before_mib = server.memory_mib(ordinal, "VmRSS")
    with Crowd() as crowd:
        for start in [*heads] * 10:
            crowd.connect(primary.port.number).ask([start, memoryview(body)[:-1]])
        while any(caller.send().unsent for caller in [*crowd]):
            pass
        assert server.memory_mib(ordinal) - before_mib < 32
        assert primary.put("orders", b"key", body)
        for caller in crowd:
            caller.unsent.append(b"\0")
        assert [caller.answers[0].outcome for caller in crowd.run()] == [*heads.values()] * 10


def multiplexed(port, streams, headers):
    """Opens streams whose bodies never end, and takes none of their answers' data."""
    h2 = H2Connection(H2Configuration(validate_outbound_headers=False))
    h2.initiate_connection()
    start = {":method": "PUT", ":scheme": "http", ":authority": "test", ":path": "/v1/role"}
    for _ in range(streams):
        h2.send_headers(h2.get_next_available_stream_id(), [*start.items(), *headers])
    return h2, h2.data_to_send(), socket.create_connection(("127.0.0.1", port), 100)


def test_an_http2_head_has_100_headers(primary):
    h2, data, connection = multiplexed(primary.port.number, 1, [("x", "")] * 3000)
    with connection:
        connection.sendall(data)
        answers = []
        while not answers:
            events = h2.receive_data(connection.recv(64 * KIB))
            answers = [dict(it.headers) for it in events if isinstance(it, ResponseReceived)]
    assert answers[0][b":status"] == b"431"


def test_http2_streams_without_a_key_take_little_memory(primary):
    _, data, unused = multiplexed(primary.port.number, 1000, [("x", "x" * 1000)] * 20)
    with unused, Crowd() as crowd:
        # Were all of them kept, they would pass the cap.
        for _ in range(100):
            crowd.connect(primary.port.number).ask([data]).send()
        assert primary.put("orders", b"key", b"value")


def peer_answer(server, identity, is_plain=False):
    context = ssl.create_default_context(cafile=server.peer_tls / "ca.crt")
    if identity:
        context.load_cert_chain(identity / "tls.crt", identity / "tls.key")
    with socket.create_connection(("127.0.0.1", server.peer_port), 100) as plain:
        with suppress(ssl.SSLError, ConnectionError):
            it = plain if is_plain else context.wrap_socket(plain, server_hostname="trestle-peer")
            with it:
                it.sendall(head("GET", "/v1/replica"))
                return it.recv(KIB)
        return b""


def test_a_peer_without_the_partitions_certificate_gets_nothing(server, primary, tmp_path):
    assert peer_answer(server, server.peer_tls).startswith(b"HTTP/1.1 200")
    of_another_partition = make_identity(tmp_path / "other", "trestle-peer")
    for identity in [None, of_another_partition, server.tls]:
        assert peer_answer(server, identity) == b""
    tls_alert = b"\x15"
    assert peer_answer(server, None, is_plain=True)[:1] in (b"", tls_alert)
