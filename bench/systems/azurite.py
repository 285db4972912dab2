"""Azurite, Microsoft's emulator: one process, which does not sync before it acknowledges."""

import socket
from collections.abc import Iterable

from load import ACCOUNT, KEY, Settings
from machine import until

from systems.base import System, install, output


class Azurite(System):
    def prepare(self) -> None:
        self.program = install("azurite") / "node_modules/.bin/azurite-table"

    def found(self) -> None:
        self.data(0).mkdir()
        self.start(0)
        until("it listens", lambda: socket.create_connection(("127.0.0.1", self.port))).close()

    def command(self, member: int) -> Iterable[object]:
        yield from ["env", f"AZURITE_ACCOUNTS={ACCOUNT}:{KEY}", self.program]
        yield from ["--disableTelemetry", "--silent", "--location", self.data(member)]
        yield from ["--tableHost", "127.0.0.1", "--tablePort", self.port]

    def settings(self) -> Settings:
        return {"api": "table", "address": self.address(0), "account": ACCOUNT, "key": KEY}

    def version(self) -> str:
        return "Azurite " + output(self.program, "--disableTelemetry", "--version")
