"""Measures memory, disk use, restarts and a rebuild as a table grows, under a memory cap."""

import argparse
import shutil
import signal
import time
from collections.abc import Iterator

import report
from capped import RETRY_AFTER_MS, add_options, capped, peaks
from load import UNTIL_STOPPED, Result
from machine import disk_mib, prepare
from report import each, figure
from systems.trestle import Trestle

RESTART_GOAL_SECONDS = 2
REBUILD_PATIENCE_SECONDS = 3600

Figures = Iterator[tuple[str, str]]


def service(result: Result) -> str:
    latency = f"p99 {figure(result.p99_ms)} ms, longest {figure(result.max_ms)} ms"
    return f"{figure(result.rate)} a second, {latency}, {result.failures} failed"


def growth(system: Trestle, old_size: int, size: int, seconds: float) -> Figures:
    with peaks(system) as filling:
        result = system.fill(size, first_key=old_size)
    yield "Filling, in batches of 100", service(result)
    yield "Peak memory while filling, MiB", each(filling.memory)
    yield (
        "Disk use once filled, MiB",
        each(disk_mib(system.data(i)) for i in range(system.replicas)),
    )

    with peaks(system) as working:
        result = system.run("mixed", keys=size, seconds=seconds, retry_after=RETRY_AFTER_MS)
    yield "Random reads and writes", service(result)
    yield "Peak memory under them, MiB", each(working.memory)
    yield "Peak disk use so far, MiB", each(map(max, filling.disk, working.disk))


def restarts(system: Trestle, size: int, seconds: float) -> Figures:
    def restart(member: int, how: signal.Signals) -> float:
        # Leaves it with writes that are in its log and not yet in its store.
        system.run("upsert", keys=size, seconds=min(seconds, 3), retry_after=RETRY_AFTER_MS)
        elapsed = system.restart(member, how)
        system.until_whole()
        return elapsed

    clean = [restart(member, signal.SIGTERM) for member in range(system.replicas)]
    goal = f"under {RESTART_GOAL_SECONDS}: {report.verdict(max(clean) < RESTART_GOAL_SECONDS)}"
    yield "Start to first answer after a clean stop, s", f"{each(clean)} ({goal})"
    killed = [restart(member, signal.SIGKILL) for member in range(system.replicas)]
    yield "Start to first answer after kill -9, s", each(killed)


def rebuild(system: Trestle, size: int, rate: int) -> Figures:
    wiped = system.roles()[-1]
    system.stop(wiped)
    shutil.rmtree(system.data(wiped))
    paced = system.load(
        "mixed", keys=size, rate=rate, seconds=UNTIL_STOPPED, retry_after=RETRY_AFTER_MS
    )
    with paced as load, peaks(system) as rebuilding:
        started = time.monotonic()
        system.start(wiped)
        system.until_whole(REBUILD_PATIENCE_SECONDS)
        elapsed = time.monotonic() - started
        result = load.stop()
    yield "Rebuilding a wiped replica until it votes, s", figure(elapsed)
    yield "The same for each million entities, s", figure(elapsed * 1e6 / size)
    yield "Reads and writes meanwhile", service(result)
    yield "Peak memory meanwhile, MiB", each(rebuilding.memory)


def count(system: Trestle, size: int) -> Figures:
    for member in system.processes:
        system.expect_rows(size, address=system.address(member))
    yield "Entities that each replica lists afterwards", f"{size:,}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run size", description=__doc__)
    parser.add_argument(
        "--sizes", type=int, nargs="+", default=[1_000_000, 10_000_000], help="multiples of 100"
    )
    parser.add_argument("--seconds", type=float, default=60, help="of random reads and writes")
    parser.add_argument("--rate", type=int, default=1000, help="calls a second during the rebuild")
    add_options(parser)
    options = parser.parse_args()
    sizes = sorted(set(options.sizes))
    if any(size <= 0 or size % 100 for size in sizes):
        parser.error("a size must be a multiple of 100")
    prepare()

    table: dict[str, list[str]] = {}
    with capped(options.memory_mib) as system:
        for old_size, size in zip([0, *sizes], sizes, strict=False):
            for step in (
                growth(system, old_size, size, options.seconds),
                restarts(system, size, options.seconds),
                rebuild(system, size, options.rate),
                count(system, size),
            ):
                for title, cell in step:
                    report.progress(f"{size:,}: {title}: {cell}")
                    table.setdefault(title, []).append(cell)

    report.head("Entities; a list has a figure for each replica", *(f"{size:,}" for size in sizes))
    for title, cells in table.items():
        report.row(title, *cells)


if __name__ == "__main__":
    main()
