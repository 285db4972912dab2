"""Times one call after another through an SDK, by a small program beside this file.

Each takes the work and the seconds as arguments, and finds the server in its environment. It writes
its keys and warms up, prints `started`, and then prints each call's milliseconds as a JSON list.
"""

import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path

from load import ACCOUNT, KEY, Load, Settings, cpu_figures
from machine import ROOT, TARGET, spawn
from systems.trestle import Trestle
from trials import Figures

HERE = Path(__file__).parent


@cache
def command(sdk: str) -> list[object]:
    """Installs or builds what it needs."""
    if sdk == "Python SDK":
        return [ROOT / "tests/python", HERE / "tables.py"]
    if sdk == "JavaScript SDK":
        subprocess.run([ROOT / "tests/sdk/js/install"], check=True)
        return ["node", HERE / "tables.mjs"]
    dotnet = str(ROOT / "tests/dotnet")
    build = [dotnet, "build", str(HERE / "dotnet"), "-c", "Release", "--disable-build-servers"]
    subprocess.run(build, check=True, stdout=sys.stderr)
    return [dotnet, TARGET / "dotnet-build/bin/Bench/release/Bench.dll"]


def measure(sdk: str, work: str, system: Trestle, settings: Settings) -> Figures:
    url = f"http://{system.address(system.roles()[0])}"
    server = {"TRESTLE_URL": url, "TRESTLE_ACCOUNT_NAME": ACCOUNT, "TRESTLE_ACCOUNT_KEY": KEY}
    words = [*command(sdk), work, settings["seconds"]]
    with spawn(words, env=os.environ | server, stdout=subprocess.PIPE) as process:
        load = Load(process, system.cpu_seconds)
        millis = sorted(json.loads(load.line()))
        cpu = cpu_figures(*load.cpu_used(), len(millis))
    return {
        "rate": 1000 * len(millis) / sum(millis),
        "p50_ms": millis[len(millis) // 2],
        "p99_ms": millis[len(millis) * 99 // 100],
        **cpu,
    }
