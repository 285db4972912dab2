"""Runs measurements in interleaved rounds, on systems that each start empty, and tabulates them."""

import argparse
import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import report
from load import Settings
from systems.base import System
from systems.trestle import Trestle

Figures = dict[str, float]
COLUMNS = {
    "rate": "Rows a second",
    "p50_ms": "p50, ms",
    "p99_ms": "p99, ms",
    "p999_ms": "p99.9, ms",
    "server_micros": "Servers' CPU a row, µs",
    "client_micros": "Client's CPU a row, µs",
}


@dataclass(frozen=True)
class Side:
    """A system, and a way to call it."""

    name: str
    new: Callable[[], System] = field(compare=False)
    settings: Settings = field(default_factory=dict, compare=False)

    def but(self, how: str, **settings: object) -> "Side":
        return Side(f"{self.name}, {how}", self.new, self.settings | settings)


TABLE = Side("Table", Trestle)
DICTIONARY = Side("Dictionary", partial(Trestle, "dictionary"))


@dataclass(frozen=True)
class Scene:
    """What a system holds when its trials begin. Those of one scene share one start."""

    keys: int
    settings: Settings = field(default_factory=dict)
    filled: bool = True

    def set_up(self, system: Any) -> Settings:
        """Gives the settings for its trials."""
        if self.filled:
            system.fill(self.keys, **self.settings)
        return {"keys": self.keys} | self.settings


@dataclass(frozen=True)
class Trial:
    """Is run once a round, however many goals name it."""

    title: str
    side: Side
    scene: Scene = field(compare=False)
    measure: Callable[[Any, Settings], Figures] = field(compare=False)


def load(title: str, side: Side, scene: Scene, work: str, **settings: object) -> Trial:
    """A trial that runs the generator, and then checks the number of rows."""

    def measure(system: System, common: Settings) -> Figures:
        chosen = common | settings
        # New connections, caches and compilers are not ready at once, least of all the peers'.
        warm_up = min(float(str(chosen["seconds"])) / 6, 1)
        result = system.run(work, warm_up=warm_up, **chosen)
        if work in ("upsert", "increment"):
            system.expect_rows(scene.keys if scene.filled else result.keys_written)
        return result.figures()

    return Trial(title, side, scene, measure)


def add_options(parser: argparse.ArgumentParser, rows: Iterable[str]) -> None:
    def row(name: str) -> str:
        if name not in rows:
            raise argparse.ArgumentTypeError(f"there is no row {name}")
        return name

    parser.add_argument("rows", nargs="*", type=row, metavar="ROW", help=", ".join(rows))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=3, help="of each load")
    parser.add_argument("--keys", type=int, default=100_000, help="in a filled system")


class Results:
    def __init__(self, trials: Iterable[Trial], rounds: int, seconds: float) -> None:
        self.rounds: dict[Trial, list[Figures]] = {trial: [] for trial in trials}
        self.versions: dict[type, str] = {}
        starts: dict[tuple[int, object], list[Trial]] = defaultdict(list)
        for trial in self.rounds:
            # An empty system stays so for one trial only.
            sharers = trial.side.new if trial.scene.filled else trial
            starts[id(trial.scene), sharers].append(trial)
        for number in range(rounds):
            # Back and forth, so that a steady drift of the machine favours nobody.
            for group in list(starts.values())[:: -1 if number % 2 else 1]:
                self.run(group, seconds, f"round {number + 1} of {rounds}")

    def run(self, trials: list[Trial], seconds: float, label: str) -> None:
        with trials[0].side.new() as system:
            if type(system) not in self.versions:
                self.versions[type(system)] = system.version()
            settings = {"seconds": seconds} | trials[0].scene.set_up(system)
            for trial in trials:
                os.sync()
                figures = trial.measure(system, settings | trial.side.settings)
                self.rounds[trial].append(figures)
                text = ", ".join(f"{name} {report.figure(it)}" for name, it in figures.items())
                report.progress(f"{label}: {trial.title}: {trial.side.name}: {text}")

    def of(self, trial: Trial, name: str) -> list[float]:
        return [figures[name] for figures in self.rounds[trial] if name in figures]

    def print_setting(self) -> None:
        cores = len(os.sched_getaffinity(0))
        print(f"{', '.join(self.versions.values())}, on {cores} cores with the generator.")
        print("Each cell is the median of the rounds, with their range.")

    def print_loads(self) -> None:
        if loads := [trial for trial in self.rounds if self.of(trial, "rate")]:
            report.head("Work", "System", *COLUMNS.values())
        for trial in loads:
            cells = (self.of(trial, name) for name in COLUMNS)
            report.row(
                trial.title, trial.side.name, *(report.spread(it) if it else "" for it in cells)
            )
