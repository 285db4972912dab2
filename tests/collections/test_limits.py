"""Every stated limit, at its edge and past it."""

from contextlib import ExitStack, suppress

import pytest

from dev import until
from events import Stream, changes
from v1 import KIB, LONGEST_MS, MIB, op, to_json
from wire import Refusal, refused


def test_a_name_has_256_bytes(client):
    assert client.create("é" * 128) == 201
    for name in ["é" * 128 + "x", "", ".", "..", "a\n", "a\0", "a\x7f", "a\x85"]:
        with refused(400, "InvalidRequest"):
            client.run(op(name, "create", kind="queue"))
    with refused(400, "InvalidRequest"):
        client.create(b"\xff")


def test_a_key_has_4_kib(client):
    longest = b"\xff" * 4 * KIB
    client.fill("orders", {longest[:-1] + b"\xfe": b"", longest: b"value"})
    assert client.get("orders", longest) == b"value"
    bounds = {"from": longest[:-1] + b"\xfe", "to": longest, "prefix": longest[:-1]}
    assert len(client.keys("orders", limit=1, **bounds)) == 2
    for call, *value in [(client.put, b""), (client.get,), (client.delete,)]:
        with refused(400, "KeyTooLarge"):
            call("orders", longest + b"x", *value)


@pytest.mark.parametrize("size", [80_000, 4 * MIB])
def test_a_value_has_4_mib_and_a_larger_one_leaves_its_transaction_usable(secondary, size):
    value, transaction = b"\x00\xff" * (size // 2), secondary.begin()
    transaction.put("orders", b"key", value)
    with refused(413, "ValueTooLarge"):
        transaction.put("orders", b"key", bytes(4 * MIB + 1))
    with refused(413, "ValueTooLarge"):
        transaction.enqueue("strict", bytes(4 * MIB + 1))
    transaction.enqueue("strict", value)
    transaction.commit()
    assert [secondary.get("orders", b"key"), secondary.dequeue("strict")] == [value] * 2


@pytest.mark.parametrize("is_chunked", [False, True], ids=["with a length", "chunked"])
def test_a_request_has_16_mib(secondary, is_chunked):
    def send(size):
        body = to_json({"operations": [op("strict", "enqueue", values=[b""])]}).ljust(size)
        return secondary.call("POST", "operations", iter([body]) if is_chunked else body)

    send(16 * MIB)
    with refused(413, "RequestTooLarge"):
        send(16 * MIB + 1)
    assert secondary.count("strict") == 1


def test_a_request_has_10_000_operations_and_items(secondary):
    half = [op("orders", "count")] * 5000
    assert len(secondary.run(*half, op("strict", "enqueue", values=[b""] * 5000))) == 5001
    for more in [[*half, half[0]], [op("strict", "enqueue", values=[b""] * 5001)]]:
        with refused(400, "TooManyOperations"):
            secondary.run(*half, *more)
    assert secondary.count("strict") == 5000


def test_an_answer_has_16_mib_of_values(secondary):
    secondary.put("orders", b"large", bytes(4 * MIB))
    secondary.enqueue("strict", b"x")
    gets = [op("orders", "get", key=b"large")] * 4
    assert len(secondary.run(*gets)) == 4
    with refused(400, "ResultTooLarge", operation=4):
        secondary.run(*gets, op("strict", "dequeue"))
    assert secondary.items("strict") == [b"x"]


@pytest.mark.parametrize(("count", "size", "first"), [(1001, 1, 1000), (3, 2 * MIB, 2)])
def test_a_page_or_a_batch_ends_at_1000_or_once_it_has_4_mib(primary, count, size, first):
    primary.fill("orders", {b"%d" % number: bytes(size) for number in range(count)})
    primary.run(op("concurrent", "enqueue", values=[bytes(size)] * count))
    for target in ["dictionaries/orders/entries", "queues/concurrent/items"]:
        assert [len(page) for page in primary.pages(target)] == [first, 1]
    assert [len(primary.dequeue_batch("concurrent", 1000)) for _ in range(2)] == [first, 1]


@pytest.mark.parametrize("size", [0, 1001])
def test_a_page_or_a_batch_of_another_size_is_refused(primary, size):
    with refused(400, "InvalidRequest"):
        primary.page("orders", limit=size)
    with refused(400, "InvalidRequest"):
        primary.dequeue_batch("strict", size)


def test_no_wait_and_no_transaction_can_be_endless(client):
    client.enqueue("strict", b"item")
    for call, most in [
        (lambda ms: client.put("orders", b"key", b"", timeoutMs=ms), LONGEST_MS),
        (lambda ms: client.dequeue("strict", waitMs=ms), LONGEST_MS),
        (lambda ms: client.begin(idleTimeoutMs=ms), 600_000),
        (lambda ms: client.begin(lifetimeMs=ms), 600_000),
    ]:
        with refused(400, "TimeoutTooLong"):
            call(most + 1)
        assert call(most)
    with refused(400, "TimeoutTooLong"):
        client.run(*[op("strict", "dequeue", waitMs=LONGEST_MS // 2 + 1)] * 2)


def test_an_idempotency_key_has_128_bytes(primary):
    primary.sending("Idempotency-Key", "k" * 128).enqueue("strict", b"item")
    for key in ["", "k" * 129]:
        with refused(400, "InvalidRequest"):
            primary.sending("Idempotency-Key", key).enqueue("strict", b"item")
    assert primary.count("strict") == 1


def test_a_transaction_has_32_mib_and_can_commit_after_a_refusal(secondary):
    transaction = secondary.begin()
    for number in range(7):
        transaction.put("orders", b"%d" % number, bytes(4 * MIB))
    with refused(413, "TransactionTooLarge"):
        transaction.put("orders", b"7", bytes(4 * MIB))
    transaction.put("orders", b"8", bytes(4 * MIB - 8 * KIB))
    # What is left cannot pay for so many locks.
    with refused(413, "TransactionTooLarge"):
        transaction.run(*(op("stock", "get", key=b"%d" % number) for number in range(32)))
    transaction.commit()
    assert (secondary.count("orders"), secondary.get("orders", b"7")) == (8, None)


def fill_catalog(client, count):
    missing = count - len(client.collections())
    client.run_in_parts([op(f"c{number}", "create", kind="queue") for number in range(missing)])


def test_a_partition_has_10_000_collections(secondary):
    fill_catalog(secondary, 10_000)
    with refused(409, "TooManyCollections"):
        secondary.create("one more")
    assert secondary.create("orders") == 200
    secondary.drop("orders")
    assert secondary.create("one more") == 201
    assert len(secondary.collections()) == 10_000


def test_the_collections_that_a_transaction_creates_count_towards_the_limit(primary):
    fill_catalog(primary, 9_999)
    transaction = primary.begin()
    assert transaction.create("last") == 201
    with refused(409, "TooManyCollections"):
        transaction.create("one more")
    transaction.commit()
    assert len(primary.collections()) == 10_000


def test_the_collections_that_other_transactions_create_count_towards_the_limit(primary):
    fill_catalog(primary, 9_999)
    first, second = primary.begin(), primary.begin()
    assert first.create("last") == 201
    for client in [primary, second]:
        with refused(409, "TooManyCollections"):
            client.create("one more")
    first.abort()
    assert second.create("one more") == 201 and second.commit()
    assert len(primary.collections()) == 10_000


@pytest.mark.long
def test_a_replica_has_10_000_open_transactions(primary, secondary):
    transactions = [primary.begin(idleTimeoutMs=600_000) for _ in range(10_000)]
    for client, mode in [(secondary, "readWrite"), (primary, "snapshot")]:
        with refused(503, "Overloaded"):
            client.begin(mode=mode)
    assert primary.put("orders", b"key", b"")
    transactions[0].abort()
    assert secondary.begin().count("orders") == 1


def test_a_replica_has_1000_streams_of_changes_and_still_room_for_roles(primary, secondary):
    def admitted():
        with suppress(Refusal):
            return streams.enter_context(changes(secondary, "orders", "now"))

    with ExitStack() as streams:
        # It may take a moment to notice that a reader has left, in this test or an earlier one.
        opened = [until("there is room", admitted) for _ in range(1000)]
        with refused(503, "Overloaded"):
            Stream(secondary, "changes")
        with Stream(secondary, "role/changes") as roles:
            assert roles.read() == {"role": "secondary"}
        version = primary.put("orders", b"key", b"")
        assert {stream.next()["version"] for stream in opened} == {version}
        opened[0].__exit__()
        until("its place is free", admitted)
