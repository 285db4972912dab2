"""Measures Trestle beside etcd, PostgreSQL and Azurite, and says which goals it meets.

With no ROW it runs all but `large` and `pgbench`. A shared machine drifts, so only figures of one
run can be compared with each other.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import report
from goals import TITLES, Goal
from load import Settings
from machine import prepare
from systems.azurite import Azurite
from systems.etcd import Etcd
from systems.postgresql import PostgreSQL
from systems.trestle import Trestle
from trials import DICTIONARY, TABLE, Figures, Results, Scene, Side, Trial, add_options, load

import events

ETCD = Side("etcd", Etcd)
POSTGRESQL = Side("PostgreSQL", PostgreSQL)
AZURITE = Side("Azurite", Azurite)
TRESTLE = Side("Trestle", Trestle)
OURS = [TABLE, DICTIONARY]
ETCDS = [ETCD.but("1 connection"), ETCD.but("64 connections", http2=64)]
PEERS = [*ETCDS, POSTGRESQL]

EMPTY = Scene(10_000_000, filled=False)
MULTI_GET = 16
# Azurite looks through all its rows for a page, and would take minutes to fill with more.
AZURITE_KEYS = 10_000

Loads = Callable[[Iterable[Side]], list[Trial]]
Goals = Iterator[Goal]


def loads(title: str, scene: Scene, work: str, **settings: object) -> Loads:
    return lambda sides: [load(title, side, scene, work, **settings) for side in sides]


def event(
    title: str, scene: Scene, measure: Callable[[Any, Settings], Figures]
) -> list[list[Trial]]:
    """Trestle's trial, and etcd's."""
    return [[Trial(title, side, scene, measure)] for side in (TRESTLE, ETCD)]


class Rows:
    """Each row is a method. Those that only read come before those that change a shared scene."""

    DEFAULT = (
        *("upserts", "volatile", "batches", "reads", "multi-get", "pages", "latency"),
        *("transactions", "queue", "azurite", "failover", "idle"),
    )
    ALL = (*DEFAULT, "large", "pgbench")

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.filled = Scene(options.keys)
        self.upserting = loads("Upserts", EMPTY, "upsert")
        self.reading = loads("Point reads", self.filled, "read")

    def goals(self, names: Iterable[str]) -> list[Goal]:
        chosen = (name.replace("-", "_") for name in self.ALL if name in names)
        return [goal for name in chosen for goal in getattr(self, name)()]

    def upserts(self) -> Goals:
        yield Goal(self.upserting(OURS), self.upserting(PEERS), times=2)

    def volatile(self) -> Goals:
        for side, api in zip(OURS, ("table", "dictionary"), strict=True):
            volatile = Side(f"{side.name}, volatile", partial(Trestle, api, volatile=True))
            yield Goal(self.upserting([volatile]), self.upserting([side]))

    def batches(self) -> Goals:
        batches = loads("Batches of 100", EMPTY, "upsert", batch=100)
        yield Goal(batches(OURS), batches(PEERS), times=2)

    def reads(self) -> Goals:
        yield Goal(self.reading(OURS), self.reading(PEERS), times=1.3)

    def multi_get(self) -> Goals:
        """Against the peers' point reads, as the goal is, and against their own multi-gets."""
        gets = loads(f"Multi-gets of {MULTI_GET}", self.filled, "read", batch=MULTI_GET)
        http2 = [side.but("HTTP/2", http2=1) for side in OURS]
        yield Goal(self.reading(http2), self.reading(PEERS), times=2)
        yield Goal(gets([DICTIONARY]), self.reading(PEERS), times=2)
        yield Goal(gets([DICTIONARY]), gets(PEERS), times=2)

    def pages(self) -> Goals:
        pages = loads("Pages of 1,000", self.filled, "scan")
        yield Goal(pages(OURS), pages(ETCDS), times=2)
        yield Goal(pages(OURS), pages([POSTGRESQL]))

    def latency(self) -> Goals:
        for title, work in ("One client's reads", "read"), ("One client's writes", "upsert"):
            alone = loads(title, self.filled, work, clients=1)
            yield Goal(alone(OURS), alone([ETCD]), "p50_ms")

    def transactions(self) -> Goals:
        updates = loads("Read-modify-write transactions", self.filled, "increment")
        yield Goal(updates([DICTIONARY]), updates([POSTGRESQL]), times=2)

    def queue(self) -> Goals:
        items = loads("Items through a queue", self.filled, "queue")
        yield Goal(items([Side("Queue", DICTIONARY.new)]), items([POSTGRESQL]), times=2)

    def azurite(self) -> Goals:
        alone = Side("Table, 1 replica", partial(Trestle, replicas=1))
        small = Scene(min(self.options.keys, AZURITE_KEYS))
        for calls in (
            loads("Emulator: point reads", small, "read"),
            loads("Emulator: pages of 1,000", small, "scan", clients=4),
            loads("Emulator: upserts", small, "upsert"),
            loads("Emulator: batches of 100", small, "upsert", batch=100, clients=4),
        ):
            yield Goal(calls([alone]), calls([AZURITE]), times=10)

    def failover(self) -> Goals:
        scene = Scene(1000)
        ours, etcd = event(f"{events.STALLS} stalls of 300 ms", scene, events.stall)
        yield Goal(ours, etcd, "elections", under=1, in_every_round=True)
        ours, etcd = event("A planned hand-over", scene, events.hand_over)
        yield Goal(ours, etcd, "gap_ms", under=50)
        ours, etcd = event("kill -9 of the primary", scene, events.kill)
        yield Goal(ours, etcd, "gap_ms", times=0.5)

    def idle(self) -> Goals:
        scene = Scene(1)
        ours, etcd = event("An idle replica", scene, events.idle)
        yield Goal(ours, etcd, "resident_mib", under=30)
        yield Goal(ours, etcd, "cpu_percent", under=1)
        ours, etcd = event("Start to first answer", scene, events.restart)
        yield Goal(ours, etcd, "start_ms", under=200)

    def large(self) -> Goals:
        keys, seconds = self.options.large_keys, self.options.large_seconds
        upserts = loads(f"Upserts into {keys:,} rows", Scene(keys), "upsert", seconds=seconds)
        yield Goal(upserts(OURS), upserts(PEERS))
        yield Goal(upserts(OURS), upserts(PEERS), "p99_ms", under=25)

    def pgbench(self) -> Goals:
        """Checks that the generator does not hold PostgreSQL back."""

        def measure(work: str, system: PostgreSQL, settings: Settings) -> Figures:
            return {"rate": system.pgbench(work, int(str(settings["keys"])), self.options.seconds)}

        for work, of in ("upsert", self.upserting), ("read", self.reading):
            [ours] = of([POSTGRESQL])
            theirs = Trial(
                ours.title, POSTGRESQL.but("by pgbench"), ours.scene, partial(measure, work)
            )
            yield Goal([ours], [theirs], times=0.95)


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run compare", description=__doc__)
    add_options(parser, Rows.ALL)
    parser.add_argument("--large-keys", type=int, default=5_000_000)
    parser.add_argument("--large-seconds", type=float, default=120)
    parser.add_argument("--no-peers", action="store_true", help="measure Trestle alone")
    options = parser.parse_args()
    prepare()

    goals = Rows(options).goals(options.rows or Rows.DEFAULT)
    trials = [trial for goal in goals for trial in [*goal.ours, *goal.peers]]
    if options.no_peers:
        trials = [trial for trial in trials if isinstance(trial.side.new(), Trestle)]
    results = Results(trials, options.rounds, options.seconds)
    results.print_setting()
    report.head(*TITLES)
    for goal in goals:
        goal.print(results)
    results.print_loads()


if __name__ == "__main__":
    main()
