"""Replicas compare what they hold, which finds a difference that no checksum can."""

import itertools
from zlib import crc32

import pytest

import samples
from dev import until
from partition import Partition
from v1 import op
from workload import DICTIONARY, Workload

COMPARISONS, MISMATCHES = "trestle_digest_comparisons_total", "trestle_digest_mismatches_total"


def total(partition, metric):
    return sum(partition.metric(i, metric) for i in partition.replicas)


def alter_in_log(data, values):
    """Changes two values of one record, the second so that the record's CRC-32 still holds."""
    [log] = data.glob("store/log/*.wal")
    content = bytearray(log.read_bytes())
    first, second = sorted(map(content.index, values))
    before = crc32(content[first:second])
    content[first] ^= 1
    amends = (before ^ crc32(content[first:second])).to_bytes(4, "little")
    for offset, byte in enumerate(amends):
        content[second + offset] ^= byte
    log.write_bytes(content)


@pytest.mark.parametrize("odd_one_leads", [True, False], ids=["primary", "secondary"])
def test_a_replica_that_differs_from_the_majority_is_rebuilt(folder, seed, odd_one_leads):
    workload = Workload(seed)
    with Partition(folder, supervised=True) as partition:
        partition.start_new()
        ids = partition.until_answering(*partition.replicas)
        workload.prepare(partition)
        # Until the kill comes before a flush, so that the row is applied again from the log.
        while True:
            rows = workload.row(DICTIONARY, 40) | workload.row(DICTIONARY, 40)
            workload.operations(partition, 0, rows)
            value, other_value = rows.values()
            workload.check(partition, 2)
            partition.kill(2)
            if value not in (partition.data(2) / "store/state.redb").read_bytes():
                break
            partition.start(2)
            partition.until_whole()
        alter_in_log(partition.data(2), [value, other_value])
        partition.start(2)
        partition.until_whole()
        partition.make_primary(2 if odd_one_leads else 0)

        until("it is set aside", lambda: partition.set_aside(2))
        partition.until_whole()
        assert partition.set_aside(2) == [f"damaged-{ids[2]}"]
        assert (partition.data(2) / f"damaged-{ids[2]}/outvoted").exists()
        assert "holds other rows than a majority" in partition.log(2)
        assert partition.until_answering(0, 1) == ids[:2]
        # The primary keeps the count, so its own is gone with its process.
        assert odd_one_leads or total(partition, MISMATCHES) > 0
        for replica in partition.replicas:
            workload.check(partition, replica)


def test_a_store_that_was_outvoted_never_starts_again_by_itself(folder):
    with Partition(folder, 1) as partition:
        partition.start_new()
        partition.stop(0)
        (partition.data(0) / "store/outvoted").touch()
        partition.start(0)
        until("it has ended", lambda: partition.exits(0))
        assert "holds other rows than a majority did" in partition.log(0)


def test_ordinary_work_never_gives_a_mismatch(folder, seed, rounds):
    """Each replica flushes, and removes what was dropped, at moments of its own."""
    with Partition(folder) as partition:
        partition.start_new()
        client, workload, numbers = partition.client(0), Workload(seed), itertools.count()
        samples.write(partition)
        workload.prepare(partition)
        client.call(
            "PUT", "dictionaries/versioned/versioning", {"enabled": True, "retention": "PT1S"}
        )
        brief = client.sending("Trestle-Time-To-Live", "PT0.3S")

        def churn():
            number = next(numbers)
            key = b"%d" % (number % 20)
            client.create("passing")
            client.fill("passing", {b"%d" % n: bytes(500) for n in range(20)})
            [client.clear, client.drop, client.count][number % 3]("passing")
            for name in ["mortal", "versioned"]:
                brief.put(name, key, b"%d" % number)
            once = client.sending("Idempotency-Key", number)
            once.run(op("concurrent", "enqueue", values=[key] * 2), op("concurrent", "dequeue"))
            assert total(partition, MISMATCHES) == 0

        for _ in range(1 + rounds // 4):
            # A restart is a flush that the others do not share.
            secondary = next(i for i in [1, 2] if i != partition.primary())
            churn()
            partition.stop(secondary)
            partition.start(secondary)
            partition.until_whole()
            enough = total(partition, COMPARISONS) + 2
            with workload.running(partition):
                until(
                    "they compare",
                    lambda n=enough: churn() or total(partition, COMPARISONS) >= n,
                    120,
                )
        assert total(partition, MISMATCHES) == 0
        assert [partition.exits(i) for i in partition.replicas] == [[], [], []]
