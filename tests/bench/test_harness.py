"""The benchmarks still run, on Trestle alone and for a moment each. No figure is judged."""

import os
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest

from dev import TRESTLE

ROOT = Path(__file__).parents[2]
GENERATOR = os.environ.get("TRESTLE_BENCH_BIN", str(Path(TRESTLE).with_name("trestle-bench")))
BRIEFLY = ["--rounds=1", "--seconds=0.05", "--keys=1000"]


def bench(*arguments, statuses=(0,)):
    """The cells of each line of the tables that it prints."""
    environment = os.environ | {"TRESTLE_BENCH_NO_BUILD": "1", "TRESTLE_BENCH_BIN": GENERATOR}
    command = [ROOT / "bench/run", *arguments]
    run = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert run.returncode in statuses and "Traceback" not in run.stderr, run.stderr
    return [line[2:-2].split(" | ") for line in run.stdout.splitlines() if line.startswith("| ")]


def test_compare_judges_no_ratio_without_the_peers():
    rows = ["reads", "multi-get", "pages", "transactions", "queue", "idle"]
    lines = bench("compare", *rows, "--no-peers", *BRIEFLY)
    verdicts = {line[0]: line[-1] for line in lines if line[-2].startswith(("ratio", "under"))}
    assert verdicts.pop("An idle replica") in ("met", "**missed**")
    assert verdicts.pop("Start to first answer") in ("met", "**missed**")
    assert list(verdicts.values()) == ["not judged"] * 5


def test_wide_has_a_line_for_each_trial():
    _, *lines = bench("wide", "filters", "history", "secondary", "tls", *BRIEFLY)
    assert len(lines) == 1 + 6 + 4 + 4
    assert all(float(rate.replace(",", "")) > 0 for _, _, rate, *_ in lines)


def test_size_counts_the_entities_after_restarts_and_a_rebuild():
    lines = bench("size", "--sizes=300", "--seconds=0.05")
    assert lines[-1] == ["Entities that each replica lists afterwards", "300"]


def test_soak_has_a_line_for_each_interval():
    # So short a run ends while the log still grows.
    _, *lines = bench("soak", "--seconds=0.3", "--intervals=3", "--keys=100", statuses=(0, 1))
    assert [line[0] for line in lines] == ["0.1", "0.2", "0.3"]


class Forgetful(BaseHTTPRequestHandler):
    """Acknowledges every write, and keeps none."""

    protocol_version = "HTTP/1.1"

    def do_PUT(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    do_GET = do_PUT


@pytest.mark.parametrize(
    ("work", "complaint"),
    [("fill", "lacks what was written to it"), ("read", "holds 0 values instead of 1")],
)
def test_the_generator_notices_a_server_that_keeps_nothing(work, complaint):
    with HTTPServer(("127.0.0.1", 0), Forgetful) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        command = [GENERATOR, work, f"--address=127.0.0.1:{server.server_port}", "--clients=1"]
        run = subprocess.run(command, capture_output=True, text=True)
        server.shutdown()
    assert run.returncode == 1 and complaint in run.stderr
