"""Clients that send or read slowly, or not at all."""

from crowd import JSON, Crowd, head, is_closed, request, retried, sas
from dev import until
from events import Mirror, changes
from v1 import KIB, MIB

SMALL_WINDOW = {"receive_bytes": 4 * KIB}


def until_some_are_closed(crowd):
    until(
        "a reader is dropped", lambda: any(is_closed(it.ask([b"\n"]).send().socket) for it in crowd)
    )


def test_readers_that_take_nothing_of_large_answers_give_way(server, secondary):
    secondary.put("orders", b"large", bytes(4 * MIB))
    secondary.put("orders", b"small", b"value")
    table = server.service().get_table_client("Orders")
    for row in range(8):
        wide = {f"P{i}": "x" * 32_000 for i in range(15)}
        table.upsert_entity({"PartitionKey": "wide", "RowKey": str(row), **wide})
    reads = [
        request("GET", "/v1/dictionaries/orders/keys/large"),
        request("GET", "/v1/dictionaries/orders/keys/large?lock=shared"),
        request("GET", "/v1/dictionaries/orders/entries"),
        request("GET", f"/Orders()?{sas()}", headers=JSON),
    ]
    with Crowd() as crowd:
        for i in range(400):
            crowd.connect(secondary.port.number, **SMALL_WINDOW).ask(reads[i % 4]).send()
        assert secondary.get("orders", b"small") == b"value"
        until("all have the start of an answer", lambda: all(map(has_answer, crowd)))
        assert len(retried(secondary.get, "orders", b"large")) == 4 * MIB
        outcomes = crowd.run().outcomes()
    refused = outcomes.pop("503 Overloaded") + outcomes.pop("503 ServerBusy")
    assert refused > 300 and set(outcomes) - {"200"} == {"closed"}


def has_answer(caller):
    if not caller.received and not caller.answers:
        caller.receive()
    return caller.received or caller.answers


def test_no_item_is_dequeued_while_answers_have_no_room(replicas):
    _, secondary, other = replicas
    secondary.put("orders", b"large", bytes(4 * MIB))
    secondary.enqueue("jobs", bytes(MIB))
    with Crowd() as readers, Crowd() as consumer:
        for _ in range(20):
            caller = readers.connect(secondary.port.number, **SMALL_WINDOW)
            caller.ask(request("GET", "/v1/dictionaries/orders/keys/large")).send()
        until("all have the start of an answer", lambda: all(map(has_answer, readers)))
        consumer.connect(secondary.port.number).ask(request("POST", "/v1/queues/jobs/dequeue"))
        assert consumer.run().outcomes() == {"503 Overloaded": 1}
    assert len(retried(other.dequeue, "jobs")) == MIB


def test_streams_that_stand_still_hold_little(secondary):
    contents = {b"%d" % number: bytes(2 * MIB) for number in range(4)}
    for key, value in contents.items():
        secondary.put("orders", key, value)
    with Crowd() as crowd:
        for _ in range(990):
            caller = crowd.connect(secondary.port.number, **SMALL_WINDOW)
            caller.ask(request("GET", "/v1/dictionaries/orders/changes")).send()
        until("all have begun", lambda: all(map(has_answer, crowd)))
        assert crowd.outcomes() == {"200": 990}
        until_some_are_closed(crowd)
    with changes(secondary, "orders") as stream:
        mirror = Mirror()
        mirror.follow(stream, b"3")
        assert mirror.contents == contents


def test_senders_that_stall_keep_nobody_out_and_are_timed_out(server, primary):
    target, length = "/v1/dictionaries/orders/keys/key", 4 * MIB
    with Crowd() as crowd:
        # The first never get room for their bodies. The others do, until it is gone.
        for sent in [1] * 1000 + [64 * KIB] * 4:
            crowd.connect(primary.port.number).ask(
                [head("PUT", target, length), bytes(sent)]
            ).send()
            if len(crowd) == 1000:
                assert primary.put("orders", b"large", bytes(length))
        assert primary.put("orders", b"small", b"value")
        assert crowd.run().outcomes() == {"400 InvalidRequest": 1004}
    assert primary.keys("orders") == [b"large", b"small"]
