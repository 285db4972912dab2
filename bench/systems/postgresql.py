"""PostgreSQL with two standbys. It too acknowledges a write once two copies are synced."""

import os
import re
import shutil
import signal
import subprocess
from collections.abc import Iterable

from load import FIRST_KEY, VALUE_BYTES, Result, Settings
from machine import until

from systems.base import System, install, output

SETTINGS = {
    "synchronous_standby_names": "ANY 1 (*)",
    "listen_addresses": "127.0.0.1",
    "unix_socket_directories": "",
    # Five million rows fit in its cache, and do not force one checkpoint after another.
    "shared_buffers": "3GB",
    "max_wal_size": "4GB",
    "random_page_cost": "1.1",
    "jit": "off",
}
PGBENCH = {
    "read": "SELECT value FROM bench WHERE key = :key",
    "upsert": "INSERT INTO bench VALUES (:key, :value) "
    "ON CONFLICT (key) DO UPDATE SET value = excluded.value",
}
# It refuses to run as root.
IS_ROOT = os.geteuid() == 0
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=keep"]


class PostgreSQL(System):
    # Unlike SIGKILL, this waits for its children.
    END = signal.SIGQUIT

    def prepare(self) -> None:
        self.programs = install("postgresql") / "bin"
        if IS_ROOT:
            shutil.chown(self.folder, 65534)

    def found(self) -> None:
        self.tool(
            "initdb", "--auth=trust", "--no-sync", "--locale=C", "-U", "postgres", self.data(0)
        )
        self.start(0)
        until("it answers", lambda: self.is_true("true"))
        for standby in (1, 2):
            self.tool(
                "pg_basebackup", "--checkpoint=fast", "--no-sync", "-R", "-D", self.data(standby)
            )
            self.start(standby)
        both = "count(*) = 2 FROM pg_stat_replication WHERE sync_state = 'quorum'"
        until("both standbys follow", lambda: self.is_true(both))

    def command(self, member: int) -> Iterable[object]:
        yield from [*self.program("postgres"), "-D", self.data(member), "-p", self.port + member]
        yield from (f"--{name}={value}" for name, value in SETTINGS.items())

    def settings(self) -> Settings:
        return {"api": "postgresql", "address": self.address(0)}

    def version(self) -> str:
        return "PostgreSQL " + self.sql("SHOW server_version")

    def fill(self, keys: int, **settings: object) -> Result:
        result = super().fill(keys, **settings)
        self.sql("VACUUM ANALYZE bench")
        return result

    def program(self, name: str) -> list[object]:
        return [*(AS_NOBODY if IS_ROOT else []), self.programs / name]

    def tool(self, name: str, *arguments: object, **options: object) -> str:
        server = {"PGHOST": "127.0.0.1", "PGPORT": str(self.port), "PGUSER": "postgres"}
        environment = {"PATH": os.environ["PATH"], **server}
        return output(*self.program(name), *arguments, cwd=self.folder, env=environment, **options)

    def sql(self, statement: str, **options: object) -> str:
        return self.tool("psql", "--no-psqlrc", "-Atc", statement, **options)

    def is_true(self, query: str) -> bool:
        try:
            return self.sql(f"SELECT {query}", stderr=subprocess.DEVNULL) == "t"
        except subprocess.CalledProcessError:
            return False

    def pgbench(self, work: str, keys: int, seconds: float) -> float:
        """Calls per second, with the generator's statements, keys and number of clients."""
        script = f"\\set key {FIRST_KEY} + random(0, {keys - 1})\n{PGBENCH[work]}"
        options = f"-n -M prepared -f - -c 64 -T {max(1, round(seconds))}".split()
        report = self.tool("pgbench", *options, "-D", "value=" + "x" * VALUE_BYTES, input=script)
        return float(re.findall(r"tps = ([\d.]+)", report)[0])
