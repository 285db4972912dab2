"""Overwrites and deletes a fixed set of keys, and says whether disk use and memory stay level."""

import argparse

import report
from capped import RETRY_AFTER_MS, add_options, capped, peaks
from machine import prepare
from report import figure

LEVEL = 1.1


def judge(what: str, peaks_by_interval: list[list[float]]) -> bool:
    """The first third is for caches and the log to fill. The last must not outgrow the second."""
    third = len(peaks_by_interval) // 3
    replicas = zip(*peaks_by_interval, strict=True)
    growth: float = max(max(it[-third:]) / max(it[-2 * third : -third]) for it in replicas)
    state = "stays level" if growth <= LEVEL else "**grows**"
    print(f"{what} {state}: the last third's peak is up to {growth:.2f} times the second's.")
    return growth <= LEVEL


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench/run soak", description=__doc__)
    parser.add_argument("--seconds", type=float, default=3600)
    parser.add_argument("--intervals", type=int, default=30, help="lines to print; 3 or more")
    parser.add_argument("--keys", type=int, default=100_000)
    parser.add_argument("--rate", type=int, default=500, help="calls a second")
    add_options(parser)
    options = parser.parse_args()
    if options.intervals < 3:
        parser.error("there must be three intervals or more")
    seconds = options.seconds / options.intervals
    prepare()

    seen = []
    with capped(options.memory_mib) as system:
        system.fill(options.keys)
        report.head(
            "Seconds", "Calls", "Failed", "p99, ms", "Peak disk use, MiB", "Peak memory, MiB"
        )
        for interval in range(1, options.intervals + 1):
            with peaks(system, every_seconds=1) as peak:
                result = system.run(
                    "churn",
                    keys=options.keys,
                    clients=16,
                    rate=options.rate,
                    seconds=seconds,
                    retry_after=RETRY_AFTER_MS,
                )
            seen.append(peak)
            numbers = [f"{interval * seconds:,g}", f"{result.calls:,}", f"{result.failures:,}"]
            report.row(
                *numbers, figure(result.p99_ms), report.each(peak.disk), report.each(peak.memory)
            )
        print(f"\n{system.run('count').rows:,} of the {options.keys:,} keys are there at the end.")

    disk = judge("Disk use", [peak.disk for peak in seen])
    memory = judge("Memory", [peak.memory for peak in seen])
    raise SystemExit(0 if disk and memory else 1)


if __name__ == "__main__":
    main()
