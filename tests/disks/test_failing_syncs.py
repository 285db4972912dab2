"""A sync that fails with EIO loses nothing, not even in a later power cut.

Linux then forgets that the pages were dirty. A process that starts afterwards reads them from the
cache, and its own sync succeeds without writing them.
"""

from contextlib import suppress

import pytest

from dev import until
from story import Story
from workload import FAILURES, Workload

# Which syncs fail, and how many of them succeed first. A flush of the store has two.
FILES = {
    "log": (r"\.wal$", 0),
    "mark": ("/synced$", 0),
    "folder": ("/log$", 0),
    "store": (r"/state\.redb$", 0),
    "store-header": (r"/state\.redb$", 1),
}


@pytest.mark.parametrize(
    ("replicas", "failing", "file"),
    [*((1, [0], file) for file in FILES), (3, [0], "log"), (3, [0, 1, 2], "log")],
    ids=[*(f"alone-{file}" for file in FILES), "primary-log", "all-log"],
)
def test_a_replica_stops_at_a_failed_sync_and_comes_back_with_everything(
    folder, seed, rounds, replicas, failing, file
):
    story = Story(folder, replicas, workload := Workload(seed))
    pattern, spared = FILES[file]
    with story.recorded(supervised=True) as partition:
        story.begin(partition)
        partition.make_primary(0)

        def have_stopped():
            # Only a full overlay syncs the store soon, and only a full file the log's folder.
            if file not in ("log", "mark"):
                with suppress(*FAILURES):
                    workload.ballast(partition, 0, key=b"%d" % len(workload.steps))
            # The second time, the start has failed.
            return any(len(partition.exits(i)) >= 2 for i in failing)

        with story.chapter("failure"), workload.running(partition):
            with story.recording.faults(failing=f"^/{failing}/.*{pattern}", spared=spared):
                until("it stops", have_stopped)
            partition.until_whole()
            workload.until_more()
        with story.chapter("afterwards"), workload.running(partition):
            workload.until_more()
        assert partition.until_answering(*partition.replicas) == list(story.ids.values())
        assert {code for i in failing for code in partition.exits(i)} == {1}
        for i in partition.replicas:
            workload.check(partition, i)
    story.check("failure", 2 * rounds, seed)
    story.check("afterwards", rounds, seed)
