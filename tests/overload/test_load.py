"""Far more requests at once than a replica has room for."""

import json
import time

import pytest

from crowd import JSON, Crowd, request, sas
from v1 import KIB, LONGEST_MS, MIB, op, to_json

OVERLOADED, BUSY = "503 Overloaded", "503 ServerBusy"
# With 512 MiB, and of those the ones for ordinary requests and for consumers that wait.
PLACES, ORDINARY, WAITING = 2048, 1792, 1024
LOCKED_READ = request("GET", f"/v1/dictionaries/orders/keys/key?lock=shared&timeoutMs={LONGEST_MS}")


def put(key, value):
    return request("PUT", f"/v1/dictionaries/orders/keys/{key}", value)


def upsert(key, body, token):
    return request("PUT", f"/Orders(PartitionKey='p',RowKey='{key}')?{token}", body, JSON)


def by_outcome(crowd):
    """The keys that were acknowledged, and those that were refused. A key is `caller-request`."""
    answers = {f"{i}-{j}": it for i, one in enumerate(crowd) for j, it in enumerate(one.answers)}
    written = {key for key, answer in answers.items() if answer.status == 204}
    return written, set(answers) - written


def test_9000_clients_that_pipeline_are_each_served_or_refused(server, replicas):
    token, entity = sas(), json.dumps({"Text": "x" * 200}).encode()
    stalled = set()
    with Crowd() as crowd:
        for i in range(9000):
            began = time.monotonic()
            caller = crowd.connect(replicas[i % 3].port.number)
            keys = [f"{i}-{j}" for j in range(4)]
            caller.ask(*(put(it, entity) if i % 2 else upsert(it, entity, token) for it in keys))
            caller.send()
            if time.monotonic() - began > 0.5:
                stalled.add(i)
        outcomes = crowd.run().outcomes()
        written, refused = by_outcome(crowd)
    # This process can stall between connecting and sending, and a crowded port does not wait.
    dropped = [i for i, caller in enumerate(crowd) if not caller.answers]
    assert outcomes.pop("closed", 0) == len(dropped) and stalled >= set(dropped)
    refused |= {f"{i}-0" for i in dropped}
    assert outcomes["204"] > 0 and set(outcomes) <= {"204", OVERLOADED, BUSY}
    stored = {key.decode() for key in replicas[1].keys("orders")}
    table = server.service().get_table_client("Orders")
    stored |= {entity["RowKey"] for entity in table.list_entities(select="RowKey")}
    assert written <= stored and not refused & stored
    server.service().delete_table("Orders")
    server.service().create_table("Orders")


@pytest.mark.parametrize(("callers", "size"), [(600, 100 * KIB), (150, 4 * MIB)])
def test_many_large_bodies_at_once_are_each_written_or_refused(replicas, callers, size):
    value = bytes(size)
    with Crowd() as crowd:
        for i in range(callers):
            # Few keys, or a volatile store would be full. Each write has a version of its own.
            crowd.connect(replicas[i % 3].port.number).ask(put(i % 10, value))
        outcomes = crowd.run().outcomes()
    assert outcomes["204"] > 0 and set(outcomes) <= {"204", OVERLOADED}
    for key in range(10):
        tags = [it.answers[0].headers.get("etag", '"0"') for it in crowd[key::10]]
        [found] = replicas[2].run(op("orders", "contains", key=b"%d" % key))
        version = 0 if found == "absent" else found["found"]["version"]
        assert version == max(int(tag.strip('"')) for tag in tags)


def test_the_largest_requests_at_once_are_each_answered(replicas):
    checks = [op("orders", "check", {"value": bytes(MIB)}, key=b"key")] * 11
    body = to_json({"operations": checks})
    with Crowd() as crowd:
        for i in range(45):
            crowd.connect(replicas[i % 3].port.number).ask(request("POST", "/v1/operations", body))
        outcomes = crowd.run().outcomes()
    assert set(outcomes) - {OVERLOADED} == {"412 ConditionFailed"}


def test_requests_past_the_places_are_refused_while_a_commit_still_gets_in(primary):
    holder = primary.begin(idleTimeoutMs=600_000)
    holder.put("orders", b"key", b"")
    with Crowd() as crowd, Crowd() as table_call:
        for _ in range(PLACES):
            crowd.connect(primary.port.number).ask(LOCKED_READ).send()
        assert crowd.run(PLACES - ORDINARY).outcomes() == {OVERLOADED: PLACES - ORDINARY}
        table_call.connect(primary.port.number).ask(upsert("key", b"{}", sas()))
        assert table_call.run().outcomes() == {BUSY: 1}
        assert holder.commit()
        assert crowd.run().outcomes() == {OVERLOADED: PLACES - ORDINARY, "200": ORDINARY}


def test_forwarded_requests_take_places_on_the_primary(replicas):
    holder = replicas[0].begin(idleTimeoutMs=600_000)
    holder.put("orders", b"key", b"")
    with Crowd() as crowd:
        for i in range(PLACES):
            caller = crowd.connect(replicas[1 + i % 2].port.number)
            caller.ask(LOCKED_READ).send()
        # Each secondary has places for its half.
        assert set(crowd.run(PLACES - ORDINARY).outcomes()) == {OVERLOADED}
        assert holder.commit()
        outcomes = crowd.run().outcomes()
    # A forwarded request has a body, which takes a little more.
    assert set(outcomes) == {OVERLOADED, "200"} and outcomes["200"] > 0.95 * ORDINARY


def test_consumers_that_wait_leave_places_to_producers(replicas):
    replicas[0].create("pool", "concurrentQueue")
    dequeue = request("POST", f"/v1/queues/pool/dequeue?waitMs={LONGEST_MS}")
    with Crowd() as crowd:
        for i in range(PLACES):
            crowd.connect(replicas[i % 3].port.number).ask(dequeue).send()
        assert crowd.run(PLACES - WAITING).outcomes() == {OVERLOADED: PLACES - WAITING}
        replicas[1].run(op("pool", "enqueue", values=[b"item"] * WAITING))
        assert crowd.run().outcomes() == {OVERLOADED: PLACES - WAITING, "200": WAITING}
