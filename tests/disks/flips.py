"""Data folders with known content, and bits to flip in them."""

import shutil
import signal
from dataclasses import dataclass
from pathlib import Path

from dev import until
from partition import Partition
from story import without_numbers
from workload import DICTIONARY, Workload

PAGE = 4096
ENDINGS = {"stopped": signal.SIGTERM, "killed": signal.SIGKILL}
IDENTITY = ["id", "cluster", "epoch"]


@dataclass
class Original:
    """The folders of a partition that is down."""

    folder: Path
    workload: Workload
    identities: list[list]
    primary: int
    #: Of rows that are in state.redb on every replica.
    stored_values: list[bytes]

    @staticmethod
    def make(folder, seed, replicas, how=signal.SIGTERM, purged=False):
        workload = Workload(seed)
        with Partition(folder, replicas) as partition:
            partition.start_new()
            workload.prepare(partition)
            # Enough for a tree of several levels, and for several pages of a listing.
            for _ in range(12):
                rows = [workload.row(DICTIONARY, 200) for _ in range(100)]
                rows = {row: value for one in rows for row, value in one.items()}
                workload.operations(partition, 0, rows)
                workload.batch(partition, 0)
            if purged:
                for _ in range(42):
                    workload.ballast(partition, 0)
                for i in partition.replicas:
                    until("its log is purged", lambda i=i: partition.status(i)["purgedIndex"])
            for i in partition.replicas:
                workload.check(partition, i)
            partition.stop(*partition.replicas)

            partition.start(*partition.replicas)
            partition.until_whole()
            for _ in range(5):
                workload.removal(partition, 0)
            identities = [identity(partition, i) for i in partition.replicas]
            primary = partition.primary()
            partition.kill(*partition.replicas, how=how)
        return Original(folder, workload, identities, primary, list(rows.values()))

    def copy(self, folder, **options):
        shutil.copytree(self.folder, folder)
        return Partition(folder, len(self.identities), **options)


def identity(partition, replica):
    status = partition.status(replica)
    return [status[field] for field in IDENTITY]


def files_by_kind(data):
    """Whatever the store consists of, so that a new kind of file is harmed too."""
    kinds = {}
    for path in sorted((data / "store").rglob("*")):
        if path.is_file() and path.stat().st_size:
            kinds.setdefault(without_numbers(path.name), []).append(path)
    return kinds


def flip(path, offset, random):
    with path.open("r+b") as file:
        file.seek(offset)
        [byte] = file.read(1)
        file.seek(offset)
        file.write(bytes([byte ^ 1 << random.randrange(8)]))
    return f"{path.name} at {offset}"


def records_of(segment):
    """Without the zeros that the log fills its file with ahead of time."""
    end = 0
    while length := int.from_bytes(segment[end : end + 4]):
        end += 8 + length
    return segment[:end]


def flip_anywhere(path, random):
    """In a page that was ever written, and half of the time near its start, where its structure
    is. The first page counts for many."""
    content = records_of(path.read_bytes()) if path.suffix == ".wal" else path.read_bytes()
    pages = [at for at in range(0, len(content), PAGE) if any(content[at : at + PAGE])] or [0]
    page = random.choice([0] * (len(pages) // 8) + pages)
    reach = min(random.choice([PAGE, PAGE, 320, 64]), len(content) - page)
    return flip(path, page + random.randrange(reach), random)


def flip_in(path, value, random):
    """In every copy of `value`, since only one of them is live."""
    content, at, flips = path.read_bytes(), -1, []
    while (at := content.find(value, at + 1)) >= 0:
        flips.append(flip(path, at + random.randrange(len(value)), random))
    assert flips, f"{path} does not hold the value"
    return ", ".join(flips)


def snapshot_of(folder):
    def content(path):
        # Opening the log cuts off the zeros ahead of it.
        return path.read_bytes().rstrip(b"\0") if path.suffix == ".wal" else path.read_bytes()

    return {path: path.is_file() and content(path) for path in folder.rglob("*")}
