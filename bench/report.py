"""Figures and tables, in Markdown."""

import sys
from collections.abc import Iterable
from statistics import median


def figure(number: float) -> str:
    """With three digits or more."""
    decimals = 0 if number >= 100 or number == 0 else 1 if number >= 10 else 2 if number >= 1 else 3
    return f"{number:,.{decimals}f}"


def spread(numbers: Iterable[float]) -> str:
    """The median, and the range if there is one."""
    ordered = sorted(numbers)
    least, middle, most = map(figure, (ordered[0], median(ordered), ordered[-1]))
    return middle if least == most else f"{middle} ({least} to {most})"


def each(numbers: Iterable[float]) -> str:
    return ", ".join(map(figure, numbers))


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def head(*titles: str) -> None:
    print()
    row(*titles)
    print("|---" * len(titles) + "|")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
