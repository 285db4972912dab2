"""A partition's life on a recording disk, and what a power cut at any moment of it leaves."""

import math
import re
import shutil
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

from disk import Disk, Relink, Sync
from mounts import Recording
from partition import Partition
from workload import Workload

# A check mostly waits for an election.
CHECKS_AT_ONCE = 4


@dataclass
class Chapter:
    #: Each replica's id at the start, where it has one that it must keep.
    ids: dict[int, str]
    #: Whether any majority of the replicas can go on without the rest, throughout.
    is_whole: bool
    #: A replica whose store the story itself has harmed.
    damaged: int | None
    start: float = field(default_factory=time.monotonic)
    end: float = math.inf


class Story:
    def __init__(self, folder, replicas, workload: Workload):
        self.folder, self.replicas, self.workload = folder, replicas, workload
        self.chapters, self.ids = {}, {}

    @contextmanager
    def recorded(self, starting_with=None, supervised=False):
        """By default each replica starts with an empty folder, as on a new volume."""
        if starting_with is None:
            starting_with = self.folder / "volumes"
            for replica in range(self.replicas):
                (starting_with / str(replica)).mkdir(parents=True)
        with (
            Recording(self.folder, starting_with) as self.recording,
            Partition(self.recording.mount, self.replicas, supervised) as partition,
        ):
            yield partition
        self.operations = self.recording.operations

    @contextmanager
    def chapter(self, name, is_whole=True, damaged=None):
        self.chapters[name] = chapter = Chapter(dict(self.ids), is_whole, damaged)
        yield
        chapter.end = time.monotonic()

    def begin(self, partition):
        with self.chapter("founding", is_whole=False):
            partition.start_new()
        self.ids = dict(enumerate(partition.until_answering(*partition.replicas)))
        self.workload.prepare(partition)
        with self.chapter("writing"), self.workload.running(partition):
            self.workload.until_more(30)

    def indexes(self, name):
        chapter = self.chapters[name]
        return [i for i, it in enumerate(self.operations) if chapter.start < it.time < chapter.end]

    def moments(self, name):
        """The chapter's syncs, by what each makes durable. A cut just before one has the most to
        harm, and to take each kind in turn is to aim at the rare ones."""
        syncs, relinks, within = defaultdict(list), defaultdict(set), set(self.indexes(name))
        for index, operation in enumerate(self.operations):
            match operation.change:
                case Relink(nodes):
                    signs = ("-+"[node is not None] + name for name, node in nodes.items())
                    relinks[operation.node].update(map(without_numbers, signs))
                case Sync():
                    changed = sorted(relinks.pop(operation.node, []))
                    if index in within:
                        kind = " ".join([without_numbers(operation.path), *changed])
                        syncs[kind].append(index)
        return syncs

    def cuts(self, name, count, random):
        """How many operations come before each: the chapter's end, then syncs of each kind in
        turn from the rarest on, with any operation at all at the end of each round."""
        indexes = self.indexes(name)
        kinds = sorted(self.moments(name).values(), key=lambda it: (len(it), random.random()))
        kinds.append(indexes)
        chosen = [random.choice(kinds[turn % len(kinds)]) for turn in range(count - 1)]
        return sorted([*chosen, indexes[-1] + 1])

    def images(self, name, count, seed):
        disk, done, random = Disk(), 0, Random(f"{seed} {name}")
        for number, cut in enumerate(self.cuts(name, count, random)):
            for operation in self.operations[done:cut]:
                disk.record(operation)
            done, folder = cut, self.folder / f"{name}-{number}"
            disk.cut(random, folder)
            # Until the next operation, the disk stays as it is.
            following, chapter = self.operations[cut : cut + 1], self.chapters[name]
            moment = min([chapter.end, *(it.time for it in following)])
            what = f"{name}, before {[(it.path, type(it.change).__name__) for it in following]}"
            yield Image(self, chapter, folder, moment, what, random.randrange(self.replicas))

    def check(self, name, count, seed):
        with ThreadPoolExecutor(CHECKS_AT_ONCE) as pool:
            checks = []
            for image in self.images(name, count, seed):
                checks.append(pool.submit(image.check))
                # Only a few images exist at a time.
                for earlier in checks[:-CHECKS_AT_ONCE]:
                    earlier.result()
            for check in checks:
                check.result()
        print(f"{len(checks)} images of {name}, from {len(self.moments(name))} kinds of sync")


def without_numbers(text):
    return re.sub(r"[0-9a-f]{16,}|\d+", "N", text)


@dataclass
class Image:
    """The data folders of all replicas after a power cut."""

    story: Story
    chapter: Chapter
    folder: Path
    moment: float
    what: str
    latecomer: int

    def check(self):
        try:
            with Partition(self.folder, self.story.replicas) as partition:
                self.check_on(partition)
        except Exception as error:
            error.add_note(f"after a power cut in {self.what}")
            raise
        shutil.rmtree(self.folder)

    def check_on(self, partition):
        waiting = list(partition.replicas)
        if self.chapter.is_whole and len(waiting) > 1:
            # The third could make up for what a majority should have had.
            majority = [i for i in waiting if i != self.latecomer]
            self.start(partition, majority)
            self.story.workload.check(partition, partition.primary(), self.moment)
            waiting = [self.latecomer]
        self.start(partition, waiting)
        self.go_on(partition)
        assert partition.client(self.latecomer).create("afterwards") == 201
        for i in partition.replicas:
            self.story.workload.check(partition, i, self.moment)
            assert len(partition.set_aside(i)) == (i == self.chapter.damaged)

    def start(self, partition, replicas):
        partition.start(*replicas)
        for i, id in zip(replicas, partition.until_answering(*replicas), strict=True):
            assert id == self.chapter.ids.get(i, id), f"replica {i} has a new id"

    def go_on(self, partition):
        if self.chapter is self.story.chapters.get("founding"):
            # It was never answered, so it is repeated. It is refused if it had come far enough.
            partition.run("found")
        partition.until_whole()
