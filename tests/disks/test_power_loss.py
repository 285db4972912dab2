"""The power fails for all replicas at once. Each opens by itself, and loses nothing acknowledged.

One run is recorded for three replicas and one for a lone replica, and the images are made from
prefixes of those.
"""

import os
import shutil
import time

import pytest

from dev import until
from story import Story
from v1 import MIB
from workload import Workload

# How many images each chapter gets, and the rare moments that it must hold.
BOTH = {
    "founding": (8, ["+identity.json"]),
    "writing": (4, [".wal"]),
    "purge": (6, ["state.redb", "+N.wal", "-N.wal"]),
    "shutdown": (4, ["state.redb"]),
    "restart": (4, ["state.redb"]),
}
ALONE = BOTH | {"compaction": (6, ["+state.redb -incoming.redb"])}
THREE = BOTH | {
    "repair": (4, ["+damaged-N -store"]),
    "election": (6, [".wal"]),
    "snapshot": (8, ["incoming.redb", "+state.redb -incoming.redb"]),
    "replacement": (8, ["+identity.json", "+state.redb -incoming.redb"]),
}


def elect(story, partition):
    """The primary dies with entries that no other has, and later has to take them back."""
    primary, *others = partition.roles()
    with story.chapter("election"), story.workload.running(partition):
        story.workload.until_more()
        partition.kill(*others)
        time.sleep(0.2)
        partition.kill(primary)
        partition.start(*others)
        story.workload.until_more()
        partition.start(primary)
        partition.until_whole()


def purge(story, partition, replica):
    """Until `replica` has dropped the start of its log, and so a file of it."""
    first = min(partition.data(replica).glob("store/log/*.wal"))
    with story.chapter("purge"), story.workload.running(partition):
        for _ in range(42):
            story.workload.ballast(partition, replica)
        until("the log is purged", lambda: not first.exists())
        # The removal is synced only with the next new file.
        for _ in range(6):
            story.workload.ballast(partition, replica)
        story.workload.until_more()


def catch_up(story, partition, laggard, purged):
    with story.chapter("snapshot"), story.workload.running(partition):
        partition.make_primary(purged)
        partition.start(laggard)
        until("it has a snapshot", lambda: partition.status(laggard)["snapshotsInstalled"])
        partition.until_whole()


def replace(story, partition, replica):
    partition.kill(replica)
    partition.data(replica).rename(lost := partition.folder / "lost")
    partition.data(replica).mkdir()
    sync(partition.folder)
    shutil.rmtree(lost)
    del story.ids[replica]
    with story.chapter("replacement", is_whole=False), story.workload.running(partition):
        partition.start(replica)
        partition.until_whole()
    [story.ids[replica]] = partition.until_answering(replica)


def repair(story, partition, replica):
    partition.kill(replica)
    (mark := partition.data(replica) / "store/log/synced").write_bytes(b"not a mark")
    sync(mark)
    del story.ids[replica]
    with story.chapter("repair", is_whole=False, damaged=replica):
        partition.start(replica)
        partition.until_whole()


def sync(path):
    os.fsync(handle := os.open(path, os.O_RDONLY))
    os.close(handle)


def compact(story, partition):
    """A nearly full disk makes it copy its rows into a smaller file."""
    client, state = partition.client(0), partition.data(0) / "store/state.redb"
    client.create("junk")
    for number in range(24):
        client.put("junk", b"%d" % number, bytes(MIB))
    client.drop("junk")
    with story.chapter("compaction"), story.workload.running(partition):
        story.workload.until_more()
        with story.recording.faults(free_mib=32):
            until("the file is smaller", lambda: state.stat().st_size < 10 * MIB)
        story.workload.until_more()


def stop_and_restart(story, partition):
    with story.workload.running(partition):
        story.workload.until_more()
    with story.chapter("shutdown"):
        partition.stop(*partition.replicas)
    restart(story, partition)


def restart(story, partition):
    with story.chapter("restart"), story.workload.running(partition):
        partition.start(*partition.replicas)
        story.workload.until_more()
        partition.until_whole()


@pytest.fixture(scope="module")
def alone(scratch, seed):
    story = Story(scratch / "alone", 1, Workload(seed))
    with story.recorded() as partition:
        story.begin(partition)
        purge(story, partition, 0)
        stop_and_restart(story, partition)
        compact(story, partition)
    return story


@pytest.fixture(scope="module")
def three(scratch, seed):
    story = Story(scratch / "three", 3, Workload(seed))
    with story.recorded() as partition:
        story.begin(partition)
        elect(story, partition)
        primary, secondary, laggard = partition.roles()
        partition.kill(laggard)
        # The primary keeps its log for the laggard, but a secondary does not.
        purge(story, partition, secondary)
        catch_up(story, partition, laggard, secondary)
        replace(story, partition, primary)
        stop_and_restart(story, partition)
        repair(story, partition, laggard)
    return story


def check(story, chapter, plan, rounds, seed):
    count, rare = plan[chapter]
    kinds = list(story.moments(chapter))
    assert [it for it in rare if not any(it in kind for kind in kinds)] == [], kinds
    story.check(chapter, count * rounds, seed)


@pytest.mark.parametrize("chapter", ALONE)
def test_a_lone_replica_survives_a_power_cut(alone, chapter, rounds, seed):
    check(alone, chapter, ALONE, rounds, seed)


@pytest.mark.parametrize("chapter", THREE)
def test_three_replicas_survive_a_power_cut(three, chapter, rounds, seed):
    check(three, chapter, THREE, rounds, seed)


@pytest.mark.parametrize(("first", "chapter"), [("alone", "purge"), ("three", "election")])
def test_a_second_cut_during_the_recovery_loses_nothing(request, first, chapter, rounds, seed):
    earlier = request.getfixturevalue(first)
    for image in earlier.images(chapter, 1 + rounds // 2 * 2, f"{seed} again"):
        folder = image.folder.with_name(f"after-{image.folder.name}")
        story = Story(folder, earlier.replicas, earlier.workload.after_cut(image.moment))
        story.ids = image.chapter.ids
        with story.recorded(starting_with=image.folder) as partition:
            restart(story, partition)
        shutil.rmtree(image.folder)
        story.check("restart", 5, seed)
        shutil.rmtree(folder)


def test_a_data_folder_that_the_replica_made_itself_survives_a_power_cut(folder, seed):
    (folder / "empty").mkdir()
    story = Story(folder, 1, Workload(seed))
    with story.recorded(starting_with=folder / "empty") as partition:
        story.begin(partition)
    story.check("writing", 12, seed)
