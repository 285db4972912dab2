"""Replicas of `trestle serve`, on their default settings."""

import base64
import hmac
import os
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from email.utils import formatdate
from typing import Any

from load import ACCOUNT, KEY, Settings
from machine import TARGET, memory_cap, until

from systems.base import Cluster, fetch, output

TRESTLE = os.path.abspath(os.environ.get("TRESTLE_BIN", TARGET / "release/trestle"))
NAME = "Bench"


@dataclass
class Trestle(Cluster):
    api: str = "table"
    replicas: int = 3
    volatile: bool = False
    tls: bool = False
    memory_limit: int | None = None

    def prepare(self) -> None:
        (self.folder / "key").write_text(KEY)
        self.peer_options = [f"--peer-tls-dir={self.folder}"] if self.tls else []
        if self.tls:
            self.make_certificates()
        self.caps = [
            self.cleanup.enter_context(memory_cap(self.memory_limit)) if self.memory_limit else []
            for _ in range(self.replicas)
        ]

    def make_certificates(self) -> None:
        """One serves every port."""
        new = (
            "openssl req -x509 -config /dev/null -noenc -newkey ec -pkeyopt ec_paramgen_curve:P-256"
        )
        for options in (
            "-subj /CN=ca -out ca.crt -keyout ca.key -addext basicConstraints=critical,CA:TRUE",
            "-subj /CN=replica -out tls.crt -keyout tls.key -CA ca.crt -CAkey ca.key "
            "-addext subjectAltName=DNS:trestle-peer,IP:127.0.0.1",
        ):
            output(*new.split(), *options.split(), cwd=self.folder, stderr=subprocess.STDOUT)

    def found(self) -> None:
        for member in range(self.replicas):
            self.start(member)
        until("all listen", self.statuses)
        output(TRESTLE, "found", f"--peers={self.peers()}", *self.peer_options)
        self.until_whole()

    def command(self, member: int) -> Iterable[object]:
        yield from [*self.caps[member], TRESTLE, "serve", f"--ordinal={member}"]
        yield from [f"--listen={self.address(member)}", f"--peer-listen={self.peer(member)}"]
        yield from [
            f"--peers={self.peers()}",
            f"--account-name={ACCOUNT}",
            "--account-key-file=key",
        ]
        yield "--volatile" if self.volatile else f"--data-dir={self.data(member)}"
        if self.tls:
            yield from [f"--tls-dir={self.folder}", *self.peer_options]
            yield f"--local-port={self.plain_port(member)}"
        if self.memory_limit:
            yield f"--memory-limit={self.memory_limit}"

    def settings(self) -> Settings:
        address = self.address(self.roles()[0])
        settings: Settings = {"api": self.api, "address": address, "account": ACCOUNT, "key": KEY}
        return settings | ({"ca": self.folder / "ca.crt"} if self.tls else {})

    def version(self) -> str:
        return output(TRESTLE, "--version")

    def plain_port(self, member: int) -> int:
        return self.port + member + (2 * self.replicas if self.tls else 0)

    def peer(self, member: int) -> str:
        return self.address(self.replicas + member)

    def peers(self) -> str:
        return ",".join(map(self.peer, range(self.replicas)))

    def v1(self, member: int, path: str, body: object = None, method: str = "GET") -> Any:
        headers = {"Authorization": f"Bearer {KEY}"}
        return fetch(
            f"http://127.0.0.1:{self.plain_port(member)}/v1/{path}", body, headers, method=method
        )

    def statuses(self) -> list[Any]:
        return [self.v1(member, "replica") for member in self.processes]

    def primary(self) -> int | None:
        primaries = {status["primary"] for status in self.statuses()}
        return primaries.pop() if len(primaries) == 1 else None

    def term(self) -> int:
        return max(int(status["term"]) for status in self.statuses())

    def hand_over(self) -> None:
        output(TRESTLE, "hand-over", f"--peer={self.peer(self.roles()[0])}", *self.peer_options)

    def until_whole(self, seconds: float = 120) -> None:
        """Until all are ready, and all know that each has its vote."""

        def is_whole() -> bool:
            statuses = self.statuses()
            voters = {(status["id"], True) for status in statuses}
            return all(
                status["ready"] and {(it["id"], it["voter"]) for it in status["members"]} == voters
                for status in statuses
            )

        until("the partition is whole", is_whole, seconds, pause=0.1)

    def read_first_key(self, member: int) -> bool:
        path, date = f"/{NAME}(PartitionKey='1000000',RowKey='00')", formatdate(usegmt=True)
        digest = hmac.digest(base64.b64decode(KEY), f"{date}\n/{ACCOUNT}{path}".encode(), "sha256")
        headers = {
            "Authorization": f"SharedKeyLite {ACCOUNT}:{base64.b64encode(digest).decode()}",
            "Accept": "application/json",
            "x-ms-date": date,
            "x-ms-version": "2019-02-02",
        }
        return "Value" in fetch(
            f"http://127.0.0.1:{self.plain_port(member)}{path}", headers=headers
        )

    def switch_versioning_on(self) -> None:
        family = {"table": "tables", "dictionary": "dictionaries"}[self.api]
        self.v1(0, f"{family}/{NAME}/versioning", {"enabled": True}, "PUT")
