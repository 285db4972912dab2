"""Measures a partition with a memory cap before, under and after far too many clients."""

import argparse

import report
from capped import RETRY_AFTER_MS, add_options, capped, peaks
from machine import prepare
from report import each, figure

# The first is enough to keep the primary busy.
CLIENTS = (64, 640, 6400, 64)
KEYS = 100_000


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run overload", description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="of each step")
    add_options(parser)
    options = parser.parse_args()
    prepare()

    with capped(options.memory_mib) as system:
        system.fill(KEYS)
        term = system.term()
        titles = "Upserts a second", "p99, ms", "Refused or closed, and repeated", "Elections"
        report.head("Clients", *titles, "Peak memory, MiB")
        for clients in CLIENTS:
            with peaks(system) as seen:
                result = system.run(
                    "upsert",
                    keys=KEYS,
                    clients=clients,
                    seconds=options.seconds,
                    retry_after=RETRY_AFTER_MS,
                )
            figures = map(figure, [result.rate, result.p99_ms])
            counts = (f"{count:,}" for count in [result.failures, system.term() - term])
            report.row(f"{clients:,}", *figures, *counts, each(seen.memory))


if __name__ == "__main__":
    main()
