"""What Trestle sets out to reach, and how a goal is judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import report
from trials import Results, Trial

TITLES = ("Work", "Figure", "Trestle", "Best peer", "Ratio", "Goal", "Verdict")
NAMES = {
    "rate": "rows a second",
    "p50_ms": "p50, ms",
    "p99_ms": "p99, ms",
    "gap_ms": "time with no write, ms",
    "elections": "elections",
    "resident_mib": "resident memory, MiB",
    "cpu_percent": "% of a core",
    "start_ms": "ms",
}


@dataclass
class Goal:
    """Each of `ours` is held against the best of `peers`, by medians.

    A rate must reach `times` the peer's, and any other figure must stay under that. With `under`
    instead, the peers are only shown.
    """

    ours: Sequence[Trial]
    peers: Sequence[Trial]
    figure: str = "rate"
    times: float = 1
    under: float | None = None
    in_every_round: bool = False

    def print(self, results: Results) -> None:
        def middle(trial: Trial) -> float:
            return median(results.of(trial, self.figure))

        def cell(trial: Trial) -> str:
            return f"{trial.side.name}: {report.spread(results.of(trial, self.figure))}"

        best = max if self.figure == "rate" else min
        peers = [trial for trial in self.peers if trial in results.rounds]
        peer = best(peers, key=middle, default=None)
        for trial in (trial for trial in self.ours if trial in results.rounds):
            ratio = middle(trial) / middle(peer) if peer and middle(peer) else None
            if self.under is not None:
                ours = max(results.of(trial, self.figure)) if self.in_every_round else middle(trial)
                verdict = report.verdict(ours < self.under)
            elif ratio is None or len(peers) < len(self.peers):
                verdict = "not judged"
            else:
                verdict = report.verdict(ratio >= self.times if best is max else ratio < self.times)
            sides = cell(trial), cell(peer) if peer else "", f"{ratio:.2f}" if ratio else ""
            report.row(trial.title, NAMES[self.figure], *sides, self.text(), verdict)

    def text(self) -> str:
        if self.under is not None:
            return f"under {self.under:g}" + (" in every round" if self.in_every_round else "")
        return f"ratio {'at least' if self.figure == 'rate' else 'under'} {self.times:g}"
