"""Measures what history costs: each kind of call with versioning on, and with it off."""

import argparse
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from statistics import median

import report
from machine import prepare
from systems.trestle import Trestle

CLIENTS = 64
KEYS = 100_000
VERSIONS_OF_ONE_KEY = 100_000
HISTORY_PER_ROW = 10
AGED = f", with over {HISTORY_PER_ROW} old versions of each row"
# Lets each replica flush, so that one side's writes are not paid for in the other's time.
SETTLE_SECONDS = 12
# So that each run of updates pays for a flush.
UPDATES_LONGER = 2


def settle() -> None:
    time.sleep(SETTLE_SECONDS)
    os.sync()


@contextmanager
def plain_and_versioned(api: str, keys: int) -> Iterator[tuple[Trestle, Trestle]]:
    """Two partitions, so that the history of one cannot slow the other."""
    with Trestle(api) as plain, Trestle(api) as versioned:
        versioned.switch_versioning_on()
        plain.run("fill", keys=keys)
        versioned.run("fill", keys=keys)
        yield plain, versioned


def compare(work: str, rounds: int, *sides: Callable[[], float]) -> None:
    plain, versioned = zip(*([side() for side in sides] for _ in range(rounds)), strict=True)
    ratio = median(versioned) / median(plain)
    report.row(work, report.spread(plain), report.spread(versioned), f"{ratio:.2f}")


def many_keys(api: str, rounds: int, seconds: int) -> None:
    def rate(system: Trestle, work: str, clients: int = CLIENTS) -> float:
        if work == "upsert":
            settle()
        length = seconds * UPDATES_LONGER if work == "upsert" else seconds
        result = system.run(work, keys=KEYS, clients=clients, seconds=length)
        return result.calls / result.seconds

    with plain_and_versioned(api, KEYS) as (plain, versioned):

        def both(title: str, work: str, clients: int = CLIENTS) -> None:
            sides = (partial(rate, system, work, clients) for system in (plain, versioned))
            compare(title, rounds, *sides)

        both("Updates, from no history on", "upsert")
        versioned.run("fill", keys=KEYS, passes=HISTORY_PER_ROW)
        settle()
        both(f"Point reads{AGED}", "read")
        both(f"Pages of 1,000{AGED}", "scan", clients=4)
        both(f"Updates{AGED}", "upsert")


def one_key(api: str, rounds: int, seconds: int) -> None:
    with plain_and_versioned(api, 1) as (plain, versioned):
        since = time.time_ns() // 1000
        versioned.run("fill", passes=VERSIONS_OF_ONE_KEY)
        until = time.time_ns() // 1000
        settle()
        compare(
            f"One key with {VERSIONS_OF_ONE_KEY:,} versions: now, and as of any time",
            rounds,
            lambda: plain.run("read", seconds=seconds).rate,
            lambda: versioned.run("read-past", seconds=seconds, since=since, until=until).rate,
        )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run history", description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=int, default=5)
    parser.add_argument("--api", choices=["table", "dictionary"], default="table")
    options = parser.parse_args()
    prepare()
    report.head("Per second", "Plain", "Versioned", "Ratio")
    many_keys(options.api, options.rounds, options.seconds)
    one_key(options.api, options.rounds, options.seconds)


if __name__ == "__main__":
    main()
