"""Measures Trestle alone on many kinds of input, to find one that is out of line with the rest."""

import argparse
import time
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import sdks
from load import Settings
from machine import prepare
from systems.trestle import Trestle
from trials import DICTIONARY, TABLE, Figures, Results, Scene, Side, Trial, add_options, load

BOTH = [TABLE, DICTIONARY]
KIB = 1024
VERSIONS = 10
# The tags that the generator picks by itself start from 1.
RARE_TAG = 0
RARE_KEYS = 10

Trials = Iterator[Trial]


def reads_and_writes(what: str, sides: list[Side], scene: Scene, **settings: object) -> Trials:
    for title, work in ("reads", "read"), ("upserts", "upsert"):
        yield from (load(f"{what}: {title}", side, scene, work, **settings) for side in sides)


@dataclass(frozen=True)
class Versioned(Scene):
    def set_up(self, system: Trestle) -> Settings:
        system.switch_versioning_on()
        system.fill(self.keys)
        since = time.time_ns() // 1000
        system.fill(self.keys, passes=VERSIONS)
        return {"keys": self.keys, "since": since, "until": time.time_ns() // 1000}


class Rows:
    """Each row is a method. `plain` is the one to hold the others against."""

    ALL = (
        "plain",
        "sizes",
        "hot-key",
        "filters",
        "history",
        "secondary",
        "tls",
        "http2",
        "clients",
        "sdks",
    )

    def __init__(self, keys: int) -> None:
        self.keys, self.filled = keys, Scene(keys)

    def plain(self) -> Trials:
        yield from reads_and_writes("300 bytes", BOTH, self.filled)
        yield from (load("300 bytes: pages", side, self.filled, "scan") for side in BOTH)

    def sizes(self) -> Trials:
        few = max(1, self.keys // 50)
        yield from reads_and_writes("21 bytes", BOTH, Scene(self.keys, {"value_bytes": 21}))
        yield from reads_and_writes("1 KiB", BOTH, Scene(self.keys, {"value_bytes": KIB}))
        # One string of an entity holds 32 Ki characters at most.
        quarters: Settings = {"value_bytes": 16 * KIB, "properties": 4, "property_bytes": 16 * KIB}
        yield from reads_and_writes("64 KiB", [TABLE], Scene(few, {"batch": 1} | quarters))
        whole = Scene(few, {"batch": 1, "value_bytes": 64 * KIB})
        yield from reads_and_writes("64 KiB", [DICTIONARY], whole)
        yield from reads_and_writes("252 properties", [TABLE], Scene(few, {"properties": 252}))

    def hot_key(self) -> Trials:
        yield from reads_and_writes("One hot key", BOTH, self.filled, keys=1)
        yield load("One hot key: transactions", DICTIONARY, self.filled, "increment", keys=1)

    def filters(self) -> Trials:
        def measure(system: Trestle, settings: Settings) -> Figures:
            marked = system.run("fill", keys=RARE_KEYS, tag=RARE_TAG).rows
            result = system.run("filter", **settings, tag=RARE_TAG, clients=4)
            if result.rows != result.calls * marked:
                raise RuntimeError(f"{result.calls} searches found {result.rows} rows")
            result.rows = result.calls * self.keys
            return result.figures()

        yield Trial(f"A filter that {RARE_KEYS} match: rows searched", TABLE, self.filled, measure)

    def history(self) -> Trials:
        scene, what = (
            Versioned(max(1, self.keys // VERSIONS)),
            f"{VERSIONS} old versions of each row",
        )
        yield from (
            load(f"{what}: reads as of any time", side, scene, "read-past") for side in BOTH
        )
        yield from reads_and_writes(what, BOTH, scene)

    def secondary(self) -> Trials:
        sides = [side.but("at a secondary", at_secondary=True) for side in BOTH]
        yield from reads_and_writes("300 bytes", sides, self.filled)

    def tls(self) -> Trials:
        """Towards the clients, and between the replicas."""
        sides = [
            Side(f"{it.name}, TLS", partial(Trestle, it.name.lower(), tls=True)) for it in BOTH
        ]
        yield from reads_and_writes("300 bytes", sides, self.filled)

    def http2(self) -> Trials:
        sides = [side.but("HTTP/2", http2=1) for side in BOTH]
        yield from reads_and_writes("300 bytes", sides, self.filled)
        for keys in 16, 100:
            yield load(f"Multi-gets of {keys}", DICTIONARY, self.filled, "read", batch=keys)

    def clients(self) -> Trials:
        yield from reads_and_writes("1 client", BOTH, self.filled, clients=1)
        yield from reads_and_writes("1,000 clients", BOTH, self.filled, clients=1000)

    def sdks(self) -> Trials:
        scene = Scene(100)
        rust = DICTIONARY.but("Rust client", api="rust-client")
        yield from reads_and_writes("1 client", [rust], scene, clients=1)
        for side, sdk in (
            (TABLE, "Python SDK"),
            (TABLE, "JavaScript SDK"),
            (DICTIONARY, ".NET client"),
        ):
            for title, work in ("reads", "read"), ("upserts", "upsert"):
                yield Trial(
                    f"1 client: {title}", side.but(sdk), scene, partial(sdks.measure, sdk, work)
                )


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run wide", description=__doc__)
    add_options(parser, Rows.ALL)
    options = parser.parse_args()
    prepare()

    rows = Rows(options.keys)
    names = (name.replace("-", "_") for name in options.rows or Rows.ALL)
    results = Results(
        (it for name in names for it in getattr(rows, name)()), options.rounds, options.seconds
    )
    results.print_setting()
    results.print_loads()


if __name__ == "__main__":
    main()
