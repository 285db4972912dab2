"""Replicas of `trestle serve`, on their default settings."""

import base64
import hmac
import os
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from email.utils import formatdate
from typing import Any

from load import Settings
from machine import TARGET, memory_cap, until

from systems.base import Cluster, fetch, output

TRESTLE = os.path.abspath(os.environ.get("TRESTLE_BIN", TARGET / "release/trestle"))
ACCOUNT = "bench"
# A new one for each run, which guards nothing but that run's made-up data.
KEY = base64.b64encode(secrets.token_bytes(64)).decode()
NAME = "Bench"


@dataclass
class Trestle(Cluster):
    api: str = "table"
    replicas: int = 3
    volatile: bool = False
    memory_limit: int | None = None

    def prepare(self) -> None:
        (self.folder / "key").write_text(KEY)
        self.caps = [
            self.cleanup.enter_context(memory_cap(self.memory_limit)) if self.memory_limit else []
            for _ in range(self.replicas)
        ]

    def found(self) -> None:
        for member in range(self.replicas):
            self.start(member)
        until("all listen", self.statuses)
        output(TRESTLE, "found", f"--peers={self.peers()}")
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
        if self.memory_limit:
            yield f"--memory-limit={self.memory_limit}"

    def settings(self) -> Settings:
        address = self.address(self.roles()[0])
        return {"api": self.api, "address": address, "account": ACCOUNT, "key": KEY, "name": NAME}

    def version(self) -> str:
        return output(TRESTLE, "--version")

    def peer(self, member: int) -> str:
        return self.address(self.replicas + member)

    def peers(self) -> str:
        return ",".join(map(self.peer, range(self.replicas)))

    def v1(self, member: int, path: str, body: object = None, method: str = "GET") -> Any:
        headers = {"Authorization": f"Bearer {KEY}"}
        return fetch(f"http://{self.address(member)}/v1/{path}", body, headers, method=method)

    def statuses(self) -> list[Any]:
        return [self.v1(member, "replica") for member in self.processes]

    def primary(self) -> int | None:
        primaries = {status["primary"] for status in self.statuses()}
        return primaries.pop() if len(primaries) == 1 else None

    def term(self) -> int:
        return max(int(status["term"]) for status in self.statuses())

    def hand_over(self) -> None:
        output(TRESTLE, "hand-over", f"--peer={self.peer(self.roles()[0])}")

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
        return "Value" in fetch(f"http://{self.address(member)}{path}", headers=headers)

    def switch_versioning_on(self) -> None:
        family = {"table": "tables", "dictionary": "dictionaries"}[self.api]
        self.v1(0, f"{family}/{NAME}/versioning", {"enabled": True}, "PUT")
