"""Three etcd members, on their defaults but for room for a large data set."""

import base64
from collections.abc import Iterable
from typing import Any

from load import FIRST_KEY, Settings

from systems.base import Cluster, fetch, install, output

MEMBERS = range(3)
QUOTA_BYTES = 8 << 30


class Etcd(Cluster):
    def prepare(self) -> None:
        self.program = install("etcd") / "bin/etcd"

    def found(self) -> None:
        for member in MEMBERS:
            self.start(member)
        self.roles()

    def command(self, member: int) -> Iterable[object]:
        clients, peers = f"http://{self.address(member)}", self.peer(member)
        yield from [self.program, f"--name={member}", f"--data-dir={self.data(member)}"]
        yield from [f"--listen-client-urls={clients}", f"--advertise-client-urls={clients}"]
        yield from [f"--listen-peer-urls={peers}", f"--initial-advertise-peer-urls={peers}"]
        yield "--initial-cluster=" + ",".join(f"{it}={self.peer(it)}" for it in MEMBERS)
        # Under load it would spend time on a warning for each slow call.
        yield from [f"--quota-backend-bytes={QUOTA_BYTES}", "--logger=zap", "--log-level=error"]

    def settings(self) -> Settings:
        return {"api": "etcd", "address": self.address(self.roles()[0]), "http2": 1}

    def version(self) -> str:
        return output(self.program, "--version").splitlines()[0].replace(" Version:", "")

    def peer(self, member: int) -> str:
        return f"http://{self.address(len(MEMBERS) + member)}"

    def call(self, member: int, path: str, **fields: str) -> Any:
        return fetch(f"http://{self.address(member)}/v3/{path}", fields)

    def status(self, member: int) -> Any:
        return self.call(member, "maintenance/status")

    def primary(self) -> int | None:
        statuses = {member: self.status(member) for member in self.processes}
        members = {it["header"]["member_id"]: member for member, it in statuses.items()}
        leaders = {it.get("leader") for it in statuses.values()}
        return members.get(leaders.pop()) if len(leaders) == 1 else None

    def term(self) -> int:
        return max(int(self.status(member)["raftTerm"]) for member in self.processes)

    def hand_over(self) -> None:
        primary, successor, _ = self.roles()
        target = self.status(successor)["header"]["member_id"]
        self.call(primary, "maintenance/transfer-leadership", targetID=target)

    def read_first_key(self, member: int) -> bool:
        key = base64.b64encode(str(FIRST_KEY).encode()).decode()
        return "kvs" in self.call(member, "kv/range", key=key)
