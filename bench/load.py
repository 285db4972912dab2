"""Runs the load generator, trestle-bench, whose --help explains each setting."""

import base64
import json
import os
import secrets
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from machine import TARGET, cpu_seconds, spawn

GENERATOR = os.environ.get("TRESTLE_BENCH_BIN", str(TARGET / "release/trestle-bench"))
UNTIL_STOPPED = 24 * 3600
# As the generator has them.
FIRST_KEY = 100_000_000
VALUE_BYTES = 300

ACCOUNT = "bench"
# A new one for each run, which guards nothing but that run's made-up data.
KEY = base64.b64encode(secrets.token_bytes(64)).decode()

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
    client_cpu_seconds: float

    @property
    def rate(self) -> float:
        """Rows per second."""
        return self.rows / self.seconds

    def figures(self) -> dict[str, float]:
        latencies = {"p50_ms": self.p50_ms, "p99_ms": self.p99_ms, "p999_ms": self.p999_ms}
        cpu = cpu_figures(self.server_cpu_seconds, self.client_cpu_seconds, self.rows)
        return {"rate": self.rate, **latencies, **cpu}


def cpu_figures(server_seconds: float, client_seconds: float, rows: int) -> dict[str, float]:
    return {
        "server_micros": server_seconds * 1e6 / rows,
        "client_micros": client_seconds * 1e6 / rows,
    }


class Load:
    """A generator whose clients are connected and at work."""

    def __init__(self, process: subprocess.Popen[str], server_cpu: Callable[[], float]) -> None:
        self.process, self.server_cpu = process, server_cpu
        self.line()
        self.cpu_at_start = server_cpu(), cpu_seconds(process.pid)

    def cpu_used(self) -> tuple[float, float]:
        """Seconds since the start: of the servers, and of the generator."""
        servers, own = self.cpu_at_start
        return self.server_cpu() - servers, cpu_seconds(self.process.pid) - own

    def line(self) -> str:
        assert self.process.stdout
        if line := self.process.stdout.readline():
            return line
        raise subprocess.CalledProcessError(self.process.wait(), self.process.args)

    def result(self) -> Result:
        """Waits for the end, and for the check of what it wrote."""
        report = json.loads(self.line())
        servers, own = self.cpu_used()
        result = Result(**report, server_cpu_seconds=servers, client_cpu_seconds=own)
        if self.process.wait():
            raise subprocess.CalledProcessError(self.process.returncode, self.process.args)
        return result

    def stop(self) -> Result:
        self.process.send_signal(signal.SIGINT)
        return self.result()


@contextmanager
def generate(work: str, settings: Settings, server_cpu: Callable[[], float]) -> Iterator[Load]:
    flags = [f"--{name.replace('_', '-')}={it}" for name, it in settings.items()]
    with spawn([GENERATOR, work, *flags], stdout=subprocess.PIPE) as process:
        try:
            yield Load(process, server_cpu)
        finally:
            process.kill()
