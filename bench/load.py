"""Runs the load generator, trestle-bench, whose --help explains each setting."""

import json
import os
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from machine import TARGET, spawn

GENERATOR = os.environ.get("TRESTLE_BENCH_BIN", str(TARGET / "release/trestle-bench"))
UNTIL_STOPPED = 24 * 3600

Settings = dict[str, object]


@dataclass
class Result:
    seconds: float
    calls: int
    rows: int
    failures: int
    keys_written: int
    p50_ms: float
    p99_ms: float
    p999_ms: float
    max_ms: float
    longest_gap_ms: float
    server_cpu_seconds: float

    @property
    def rate(self) -> float:
        """Rows per second."""
        return self.rows / self.seconds

    @property
    def cpu_micros(self) -> float:
        """Of all servers together, per row."""
        return self.server_cpu_seconds * 1e6 / self.rows


class Load:
    """A generator whose clients are connected and at work."""

    def __init__(self, process: subprocess.Popen[str], server_cpu: Callable[[], float]) -> None:
        self.process, self.server_cpu = process, server_cpu
        self.line()
        self.cpu_at_start = server_cpu()

    def line(self) -> str:
        assert self.process.stdout
        if line := self.process.stdout.readline():
            return line
        raise subprocess.CalledProcessError(self.process.wait(), self.process.args)

    def result(self) -> Result:
        """Waits for the end, and for the check of what it wrote."""
        report = json.loads(self.line())
        result = Result(**report, server_cpu_seconds=self.server_cpu() - self.cpu_at_start)
        if self.process.wait():
            raise subprocess.CalledProcessError(self.process.returncode, self.process.args)
        return result

    def stop(self) -> Result:
        self.process.send_signal(signal.SIGINT)
        return self.result()


@contextmanager
def generate(work: str, settings: Settings, server_cpu: Callable[[], float]) -> Iterator[Load]:
    flags = [f"--{name.replace('_', '-')}={it}" for name, it in settings.items() if it is not None]
    with spawn([GENERATOR, work, *flags], stdout=subprocess.PIPE) as process:
        try:
            yield Load(process, server_cpu)
        finally:
            process.kill()
