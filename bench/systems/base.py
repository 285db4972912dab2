"""What all systems have in common, and what those that elect a primary have."""

import json
import signal
import subprocess
import time
import urllib.request
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import AbstractContextManager, ExitStack
from pathlib import Path
from typing import Any, Self

from load import Load, Result, Settings, generate
from machine import ROOT, TARGET, cpu_seconds, free_ports, scratch_folder, spawn, until

FILL_BATCH = 100


class System(ABC):
    folder: Path
    port: int
    END = signal.SIGKILL

    def __enter__(self) -> Self:
        self.processes: dict[int, subprocess.Popen[str]] = {}
        self.ended_cpu_seconds = 0.0
        with ExitStack() as self.cleanup:
            self.folder = self.cleanup.enter_context(scratch_folder())
            self.port = free_ports(9)
            self.prepare()
            self.cleanup.callback(self.stop_all)
            self.found()
            self.run("create")
            self.cleanup = self.cleanup.pop_all()
        return self

    def __exit__(self, *failure: Any) -> None:
        self.cleanup.__exit__(*failure)

    def prepare(self) -> None:  # noqa: B027
        """Makes what must outlast the servers."""

    @abstractmethod
    def found(self) -> None:
        """Starts the servers, and returns once all take part."""

    @abstractmethod
    def command(self, member: int) -> Iterable[object]: ...

    @abstractmethod
    def settings(self) -> Settings:
        """How the generator reaches the primary."""

    @abstractmethod
    def version(self) -> str: ...

    def address(self, member: int) -> str:
        return f"127.0.0.1:{self.port + member}"

    def data(self, member: int) -> Path:
        return self.folder / str(member)

    def start(self, member: int) -> None:
        with (self.folder / f"{member}.log").open("a") as log:
            self.processes[member] = spawn(
                self.command(member), cwd=self.folder, stdout=log, stderr=log
            )

    def stop(self, member: int, how: signal.Signals = signal.SIGKILL) -> None:
        process = self.processes[member]
        if process.poll() is None:
            self.ended_cpu_seconds += cpu_seconds(process.pid)
        process.send_signal(how)
        process.wait()
        del self.processes[member]

    def stop_all(self) -> None:
        for member in list(self.processes):
            self.stop(member, self.END)

    def cpu_seconds(self) -> float:
        """Of all servers. Fails if one has ended by itself, which would spoil any figure."""
        for member, process in self.processes.items():
            if process.poll() is not None:
                raise RuntimeError(f"server {member} ended with status {process.returncode}")
        return self.ended_cpu_seconds + sum(cpu_seconds(it.pid) for it in self.processes.values())

    def load(self, work: str, **settings: object) -> AbstractContextManager[Load]:
        return generate(work, self.settings() | settings, self.cpu_seconds)

    def run(self, work: str, **settings: object) -> Result:
        with self.load(work, **settings) as load:
            return load.result()

    def fill(self, keys: int, **settings: object) -> Result:
        defaults: Settings = {"clients": 8, "batch": FILL_BATCH, "retry_after": 60_000}
        return self.run("fill", keys=keys, **defaults | settings)

    def expect_rows(self, wanted: int, **settings: object) -> None:
        if (found := self.run("count", **settings).rows) != wanted:
            raise RuntimeError(f"{type(self).__name__} has {found:,} rows instead of {wanted:,}")


class Cluster(System):
    """Its members choose their primary, and each takes any call."""

    @abstractmethod
    def primary(self) -> int | None:
        """None unless all members that run agree."""

    @abstractmethod
    def term(self) -> int: ...

    @abstractmethod
    def hand_over(self) -> None:
        """Has the primary give its role to another member."""

    @abstractmethod
    def read_first_key(self, member: int) -> bool:
        """Whether a linearizable read finds it."""

    def load(
        self, work: str, at_secondary: object = False, **settings: object
    ) -> AbstractContextManager[Load]:
        if at_secondary:
            settings["address"] = self.address(self.roles()[-1])
        return super().load(work, **settings)

    def roles(self) -> list[int]:
        """The primary, then the others."""

        def agreed() -> list[int] | None:
            primary = self.primary()
            if primary is None or primary not in self.processes:
                return None
            return [primary, *sorted(self.processes.keys() - {primary})]

        return until("all agree on a primary", agreed)

    def restart(self, member: int, how: signal.Signals) -> float:
        """Seconds from the start of the new process to its first answer."""
        self.stop(member, how)
        started = time.monotonic()
        self.start(member)
        until("it answers", lambda: self.read_first_key(member), seconds=600, pause=0.002)
        return time.monotonic() - started


def install(name: str) -> Path:
    subprocess.run([ROOT / "bench/install", name], check=True)
    return TARGET / name


def fetch(url: str, body: object = None, headers: dict[str, str] | None = None, **more: Any) -> Any:
    """A call with JSON both ways."""
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(url, data, headers or {}, **more)
    with urllib.request.urlopen(request, timeout=60) as response:
        return json.loads(response.read() or "null")


def output(*command: object, **options: Any) -> str:
    return str(subprocess.check_output(list(map(str, command)), text=True, **options)).strip()
