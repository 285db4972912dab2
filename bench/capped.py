"""Three persisted replicas under a memory cap, and a watch on what they use."""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Event, Thread

from machine import MIB, disk_mib, memory_mib
from systems.trestle import Trestle

# A replica that is refused, or slow under its cap, is reported instead of ending the run.
RETRY_AFTER_MS = 60_000


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--memory-mib", type=int, default=512, help="of each replica")


@contextmanager
def capped(limit_mib: int) -> Iterator[Trestle]:
    with Trestle(memory_limit=limit_mib * MIB) as system:
        cap = "and a cgroup that enforces it" if all(system.caps) else "which NO cgroup enforces"
        print(f"Each replica has a memory limit of {limit_mib} MiB, {cap}.", flush=True)
        yield system


@dataclass
class Peaks:
    """In MiB, by replica. Memory is the anonymous part of what is resident."""

    memory: list[float]
    disk: list[float]


@contextmanager
def peaks(system: Trestle, every_seconds: float = 0.05) -> Iterator[Peaks]:
    seen, done = Peaks([0] * system.replicas, [0] * system.replicas), Event()

    def look() -> None:
        for member, process in list(system.processes.items()):
            seen.memory[member] = max(seen.memory[member], memory_mib(process.pid))
            seen.disk[member] = max(seen.disk[member], disk_mib(system.data(member)))

    def watch() -> None:
        while not done.wait(every_seconds):
            look()

    watcher = Thread(target=watch)
    watcher.start()
    try:
        yield seen
    finally:
        done.set()
        watcher.join()
    look()
