"""Processes, ports and folders, and what they use of the machine."""

import os
import random
import resource
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[1]
TARGET = ROOT / "target"
MIB = 1 << 20
TICKS_A_SECOND = os.sysconf("SC_CLK_TCK")

T = TypeVar("T")


def prepare() -> None:
    """Makes room for a thousand clients, and has SIGTERM clean up as Ctrl-C does."""
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    os.environ["no_proxy"] = os.environ["NO_PROXY"] = "*"


def spawn(command: Iterable[object], **options: Any) -> subprocess.Popen[str]:
    """Starts a process that cannot outlive this one."""
    words = ["setpriv", "--pdeathsig=KILL", *map(str, command)]
    return subprocess.Popen(words, text=True, **options)


def until(what: str, check: Callable[[], T | None], seconds: float = 120, pause: float = 0.02) -> T:
    """Waits for `check` to give something true. A server that is down counts as not yet."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if result := check():
                return result
        time.sleep(pause)
    raise RuntimeError(f"gave up waiting until {what}")


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """On a failure, shows how the logs in it end."""
    # Not /tmp, which is often memory, where a sync costs nothing.
    with tempfile.TemporaryDirectory(prefix="trestle-bench.", dir="/var/tmp") as folder:
        try:
            yield Path(folder)
        except Exception:
            for log in sorted(Path(folder).glob("*.log")):
                print(
                    f"--- {log.name}",
                    *log.read_text().splitlines()[-10:],
                    sep="\n",
                    file=sys.stderr,
                )
            raise


def free_ports(count: int) -> int:
    """The first of `count` free ports in a row, below those that the kernel hands out."""
    while True:
        first = random.randrange(20000, 24000 - count)
        with suppress(OSError):
            for port in range(first, first + count):
                socket.create_server(("127.0.0.1", port)).close()
            return first


def cpu_seconds(pid: int) -> float:
    """Of a process and all its children, living or dead."""
    while True:
        # /proc gives its own time in hundredths of a second, too coarse for 64 brief processes.
        # This is the clock that clock_getcpuclockid(3) names.
        own = time.clock_gettime(~pid << 3 | 2)
        threads = list(Path(f"/proc/{pid}/task").iterdir())
        # A child that ends in between moves its time to its parent, so then look again.
        with suppress(OSError):
            living = [int(it) for task in threads for it in (task / "children").read_text().split()]
            dead = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[13:15]
            return own + sum(map(int, dead)) / TICKS_A_SECOND + sum(map(cpu_seconds, living))


def memory_mib(pid: int, kind: str = "RssAnon") -> float:
    """`kind` is a line of /proc/PID/status. A process that has ended has none."""
    with suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith(f"{kind}:"):
                return int(line.split()[1]) / 1024
    return 0


def disk_mib(folder: Path) -> float:
    """The blocks that its files take."""
    blocks = 0
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):
            blocks += file.stat().st_blocks
    return blocks * 512 / MIB


@contextmanager
def memory_cap(limit_bytes: int) -> Iterator[list[str]]:
    """Words that run a command in a cgroup of its own, nested in this process's.

    The page cache counts towards the cap, as in a pod. With no cgroup v1, or no right to make one,
    there are no words.
    """
    try:
        lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
        [own] = (path for _, controller, path in lines if controller == "memory")
        group = Path(tempfile.mkdtemp(prefix="trestle-bench.", dir=f"/sys/fs/cgroup/memory{own}"))
    except (OSError, ValueError):
        group = None
    if group is None:
        yield []
        return
    try:
        (group / "memory.limit_in_bytes").write_text(str(limit_bytes))
        (group / "memory.swappiness").write_text("0")
        yield ["sh", "-c", 'echo $$ >"$0" && exec "$@"', str(group / "cgroup.procs")]
    finally:
        group.rmdir()
