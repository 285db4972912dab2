"""A disk that knows what has been synced, and so what a power cut may leave of it.

It promises what POSIX does and no more: a file's data is safe once the file is synced, and a name
once its folder is. Until then each change may be lost, in any order, and a write by the sector.
"""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

SECTOR = 512
ROOT = 0


@dataclass
class Write:
    offset: int
    data: bytes

    def apply(self, content):
        content.extend(bytes(max(0, self.offset - len(content))))
        content[self.offset : self.offset + len(self.data)] = self.data

    def harmed(self, random):
        """Nothing, some of its sectors, or only the length that it gave the file."""
        end = self.offset + len(self.data)
        bounds = [self.offset, *range(self.offset // SECTOR * SECTOR + SECTOR, end, SECTOR), end]
        sectors = [
            Write(start, self.data[start - self.offset : stop - self.offset])
            for start, stop in pairwise(bounds)
        ]
        lengthened, split = [Write(end, b"")], random.randrange(len(sectors))
        scattered = [sector for sector in sectors if random.random() < 0.8]
        ends = [sectors[:split], sectors[:split] + lengthened, sectors[split:]]
        return random.choice([[], lengthened, scattered, *ends])


@dataclass
class Resize:
    length: int

    def apply(self, content):
        del content[self.length :]
        Write(self.length, b"").apply(content)

    def harmed(self, _random):
        return []


@dataclass
class Relink:
    """A creation, a removal or a rename: the node, if any, that each of some names now has."""

    nodes: dict[str, int | None]

    def apply(self, entries):
        for name, node in self.nodes.items():
            entries.pop(name, None)
            if node is not None:
                entries[name] = node

    def harmed(self, _random):
        return []


@dataclass
class Allocate:
    is_folder: bool


@dataclass
class Sync:
    """One that fails gives up on a file's changes, as Linux does, though reads still show them."""

    failed: bool = False


@dataclass
class Operation:
    #: By `time.monotonic`, which all processes share.
    time: float
    node: int
    path: str
    change: Write | Resize | Relink | Allocate | Sync


class Disk:
    def __init__(self):
        #: By node: a file's bytes, or a folder's names.
        self.synced = {ROOT: {}}
        self.unsynced = {ROOT: []}

    def record(self, operation):
        node = operation.node
        match operation.change:
            case Allocate(is_folder):
                self.synced[node], self.unsynced[node] = {} if is_folder else bytearray(), []
            case Sync(failed=False):
                for change in self.unsynced[node]:
                    change.apply(self.synced[node])
                self.unsynced[node].clear()
            case Sync(failed=True):
                if isinstance(self.synced[node], bytearray):
                    self.unsynced[node] = list(map(without_data, self.unsynced[node]))
            case change:
                self.unsynced[node].append(change)

    def cut(self, random, path: Path, node=ROOT):
        """Writes to `path` one of the states that a power cut can leave."""
        content = self.synced[node].copy()
        for change in survivors(self.unsynced[node], random):
            change.apply(content)
        if isinstance(content, bytearray):
            path.write_bytes(content)
            return
        path.mkdir()
        for name, child in sorted(content.items()):
            self.cut(random, path / name, child)


def without_data(change):
    return Write(change.offset + len(change.data), b"") if isinstance(change, Write) else change


def survivors(changes, random):
    some = random.randint(0, len(changes))
    match random.choice(["none", "all", "first", "last", "most", "half"]):
        case "none":
            return []
        case "all":
            return changes
        case "first":
            return changes[:some] + [p for it in changes[some:][:1] for p in it.harmed(random)]
        case "last":
            return changes[some:]
        case share:
            kept = 0.9 if share == "most" else 0.5
            fates = ([it] if random.random() < kept else it.harmed(random) for it in changes)
            return [part for fate in fates for part in fate]
