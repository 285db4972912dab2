"""A nearly full disk refuses growth and nothing else, and a full one loses nothing."""

import errno
import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from random import Random

import pytest

from dev import until
from mounts import tmpfs
from partition import Partition
from v1 import KIB, MIB, op
from wire import Refusal, refused
from workload import DICTIONARY, FAILURES, Workload

SMALL_MIB, LARGE_MIB = 128, 1024
BULK = "bulk"
LAYOUTS = {
    "alone": [SMALL_MIB],
    "all": [SMALL_MIB] * 3,
    "primary": [SMALL_MIB, LARGE_MIB, LARGE_MIB],
    "secondary": [LARGE_MIB, SMALL_MIB, LARGE_MIB],
}


@contextmanager
def on_disks(folder, sizes, workload):
    """A partition with some of everything in it, whose primary is replica 0."""
    with ExitStack() as stack:
        for replica, mib in enumerate(sizes):
            stack.enter_context(tmpfs(folder / str(replica), mib))
        partition = stack.enter_context(Partition(folder, len(sizes), supervised=True))
        partition.start_new()
        partition.make_primary(0)
        workload.prepare(partition)
        partition.client(0).create(BULK)
        with workload.running(partition):
            workload.until_more()
        yield partition


def small_ones(layout):
    return [replica for replica, mib in enumerate(LAYOUTS[layout]) if mib == SMALL_MIB]


def value_of(key):
    return key.ljust(250 * KIB, b".")


def has_room(write, *arguments):
    try:
        write(*arguments)
    except Refusal as refusal:
        assert (refusal.status, refusal.code) == (507, "StoreFull")
        return False
    return True


def is_taken(client, key):
    return has_room(client.put, BULK, key, value_of(key))


def takes_a_little(client):
    """Too little to fill the disk, however often it is asked."""
    return has_room(client.put, BULK, b"little", bytes(KIB))


def fill_with_data(client):
    keys = (b"%04d" % number for number in range(4 * LARGE_MIB))
    return list(itertools.takewhile(lambda key: is_taken(client, key), keys))


def assert_bulk(partition, keys):
    for client in map(partition.client, partition.replicas):
        assert client.count(BULK) == len(keys)
        assert [key for key in keys if client.get(BULK, key) != value_of(key)] == []


def assert_nothing_ended(partition):
    assert [partition.exits(i) for i in partition.replicas] == [[]] * len(partition.replicas)


@contextmanager
def foreign_files(partition, replicas, leaving):
    paths = [partition.data(replica) / "foreign" for replica in replicas]
    for path in paths:
        with path.open("wb", buffering=0) as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(path).free - leaving - 2 * MIB)
            file.seek(0, os.SEEK_END)
            try:
                while not leaving or shutil.disk_usage(path).free > leaving:
                    file.write(bytes(64 * KIB))
            except OSError as error:
                assert error.errno == errno.ENOSPC
    yield
    for path in paths:
        path.unlink()


@pytest.mark.parametrize(
    "layout", [it if it == "all" else pytest.param(it, marks=pytest.mark.long) for it in LAYOUTS]
)
def test_a_disk_full_of_data_refuses_more_until_some_is_deleted(folder, seed, layout):
    with on_disks(folder, LAYOUTS[layout], workload := Workload(seed)) as partition:
        client = partition.client(partition.replicas[-1])
        keys = fill_with_data(client)
        print(f"{len(keys) * 250 // 1024} MiB of values fit on a disk of {SMALL_MIB} MiB")
        assert 16 < len(keys) // 4 < SMALL_MIB
        assert_bulk(partition, keys)

        for key in keys[5:]:
            assert client.delete(BULK, key) == 204
        until("there is room again", lambda: is_taken(client, b"later"))
        assert_bulk(partition, [*keys[:5], b"later"])
        workload.check(partition, 0)
        assert_nothing_ended(partition)


@pytest.mark.long
@pytest.mark.parametrize("is_versioned", [False, True], ids=["plain", "versioned"])
def test_small_rows_from_several_writers_fill_a_disk_no_further(folder, seed, is_versioned):
    """Each of them, written or deleted, costs a flush a whole page."""
    with on_disks(folder, [SMALL_MIB], Workload(seed)) as partition:
        client, random = partition.client(0), Random(seed)
        client.call("PUT", f"dictionaries/{BULK}/versioning", {"enabled": is_versioned})

        def fill(_writer):
            batches = []
            while True:
                keys = [random.randbytes(12) for _ in range(500)]
                if not has_room(client.fill, BULK, dict.fromkeys(keys, bytes(400))):
                    return batches
                batches.append(keys)

        with ThreadPoolExecutor(4) as pool:
            batches = [keys for written in pool.map(fill, range(4)) for keys in written]
        assert client.count(BULK) == 500 * len(batches) > 30_000
        for keys in batches[::2]:
            client.run(*(op(BULK, "remove", key=key) for key in keys))
        if is_versioned:
            client.call("POST", f"dictionaries/{BULK}/purge", before="now")
        until("there is room again", lambda: is_taken(client, b"later"))
        assert client.count(BULK) == 500 * len(batches[1::2]) + 1
        assert_nothing_ended(partition)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_disk_nearly_full_of_other_files_refuses_growth_until_they_go(folder, seed, layout):
    with on_disks(folder, LAYOUTS[layout], workload := Workload(seed)) as partition:
        client = partition.client(partition.replicas[-1])
        assert is_taken(client, b"a") and is_taken(client, b"b")
        with foreign_files(partition, small_ones(layout), leaving=6 * MIB):
            until("it refuses growth", lambda: not takes_a_little(client))
            with refused(507, "StoreFull"):
                client.put(DICTIONARY, b"refused", bytes(KIB))
            assert client.delete(BULK, b"a") == 204
            for replica in partition.replicas:
                workload.check(partition, replica)
        until("there is room again", lambda: takes_a_little(client))
        assert client.keys(BULK) == [b"b", b"little"]
        assert_nothing_ended(partition)


@pytest.mark.parametrize("layout", ["alone", "all", "primary"])
def test_a_disk_that_fills_to_the_last_byte_at_once_loses_nothing(folder, seed, layout):
    with on_disks(folder, LAYOUTS[layout], workload := Workload(seed)) as partition:
        ids, full = partition.until_answering(*partition.replicas), small_ones(layout)
        with workload.running(partition):
            with foreign_files(partition, full, leaving=0):
                for _ in range(3):
                    with suppress(*FAILURES):
                        workload.ballast(partition, 0)
                # It must also get over a start on the full disk.
                partition.kill(*full)
                partition.start(*full)
                for replica in full:
                    until(
                        "it has tried", lambda i=replica: partition.exits(i) or partition.status(i)
                    )
            partition.until_whole()
            workload.until_more()
        assert partition.until_answering(*partition.replicas) == ids
        for replica in partition.replicas:
            workload.check(partition, replica)


def test_a_replica_with_no_room_for_a_second_store_still_catches_up(folder, seed):
    with on_disks(folder, LAYOUTS["secondary"], workload := Workload(seed)) as partition:
        client, laggard, purged = partition.client(0), 1, 2
        keys = [b"%04d" % number for number in range(160)]
        assert all(is_taken(client, key) for key in keys)
        assert_bulk(partition, keys)
        behind = partition.status(laggard)["lastIndex"]
        partition.stop(laggard)

        # A secondary keeps no log for a laggard.
        while (partition.status(purged)["purgedIndex"] or 0) <= behind + 5:
            workload.ballast(partition, 0)
        partition.make_primary(purged)
        with foreign_files(partition, [laggard], leaving=24 * MIB):
            partition.start(laggard)
            until("it has a snapshot", lambda: partition.status(laggard)["snapshotsInstalled"])
            partition.until_whole()
            assert_bulk(partition, keys)
            workload.check(partition, laggard)
