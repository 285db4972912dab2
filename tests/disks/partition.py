"""Replicas run with `trestle serve`, each on a data folder that the test controls."""

import json
import signal
import subprocess
import tempfile
import threading
import urllib.request
from collections import deque
from contextlib import suppress
from pathlib import Path

from dev import TRESTLE, Dev, free_ports, until
from v1 import MIB, Client

RESTART_SECONDS = 0.3
# Each replica has one for clients, one for peers and one for probes.
PORTS = 3
JSON = {"Content-Type": "application/json"}

MOST_REPLICAS, MOST_PARTITIONS = 5, 8

# Found once, since the ports of a replica that is down look free.
first_port = free_ports(MOST_PARTITIONS * MOST_REPLICAS * PORTS)
spare_ports = deque(first_port + n * MOST_REPLICAS * PORTS for n in range(MOST_PARTITIONS))


class Process:
    """One replica's, which is started again whenever it ends if it is `supervised`."""

    def __init__(self, command, log, supervised):
        self.command, self.log, self.exits = command, log, []
        self.ending, self.lock = threading.Event(), threading.Lock()
        self.spawn()
        self.watcher = threading.Thread(target=self.watch, args=[supervised], daemon=True)
        self.watcher.start()

    def spawn(self):
        with self.log.open("ab") as log:
            self.current = subprocess.Popen(self.command, stdin=subprocess.PIPE, stderr=log)

    def watch(self, supervised):
        while True:
            self.exits.append(self.current.wait())
            self.current.stdin.close()
            if not supervised or self.ending.wait(RESTART_SECONDS):
                return
            with self.lock:
                if not self.ending.is_set():
                    self.spawn()

    def end(self, how):
        with self.lock:
            self.ending.set()
            self.current.send_signal(how)


class Partition(Dev):
    """Replica `i` keeps its data in `folder/i`. None runs until it is started."""

    def __init__(self, folder, replicas=3, supervised=False, memory_mib=128):
        self.folder, self.replicas, self.supervised = folder, range(replicas), supervised
        self.memory_mib, self.processes = memory_mib, {}

    def __enter__(self):
        self.port, self.logs = spare_ports.popleft(), tempfile.TemporaryDirectory()
        return self

    def __exit__(self, failure, *_):
        self.kill(*self.processes)
        for i in self.replicas if failure else []:
            print(f"--- replica {i}", *self.log(i).splitlines()[-25:], sep="\n")
        self.logs.cleanup()
        spare_ports.append(self.port)

    def addresses(self, i):
        return [f"127.0.0.1:{self.port + n * MOST_REPLICAS + i}" for n in range(PORTS)]

    def peers(self):
        return ",".join(self.addresses(i)[1] for i in self.replicas)

    def start(self, *replicas):
        peers = self.peers()
        for i in replicas:
            clients, peer, probes = self.addresses(i)
            # As under `trestle dev`, it has the development account and ends with its parent.
            command = [TRESTLE, "serve", "--under-dev", f"--ordinal={i}", f"--peers={peers}"]
            command += [f"--listen={clients}", f"--peer-listen={peer}", f"--probe-listen={probes}"]
            command += [f"--data-dir={self.data(i)}", f"--memory-limit={self.memory_mib * MIB}"]
            self.processes[i] = Process(command, Path(self.logs.name, str(i)), self.supervised)

    def kill(self, *replicas, how=signal.SIGKILL):
        """They stay down. Returns how each ended."""
        processes = [self.processes.pop(i) for i in replicas]
        for process in processes:
            process.end(how)
        for process in processes:
            process.watcher.join()
        return [process.exits[-1] for process in processes]

    def stop(self, *replicas):
        for i in replicas:
            assert self.kill(i, how=signal.SIGTERM) == [0]

    def pid(self, replica):
        return self.processes[replica].current.pid

    def exits(self, replica):
        """How it has ended by itself since it was last started."""
        return self.processes[replica].exits

    def until_answering(self, *replicas):
        """Returns their ids."""

        def id_of(i):
            assert self.supervised or not self.exits(i), f"replica {i} ended: {self.log(i)}"
            # This port is the last to open.
            self.metric(i, "trestle_is_primary")
            return self.status(i)["id"]

        return [until(f"replica {i} answers", lambda i=i: id_of(i)) for i in replicas]

    def run(self, *arguments):
        command = [TRESTLE, *arguments, f"--peers={self.peers()}"]
        return subprocess.run(command, capture_output=True, text=True)

    def start_new(self):
        self.start(*self.replicas)
        self.until_answering(*self.replicas)
        self.run("found").check_returncode()
        self.until_whole()

    def primary(self):
        """Among those that run."""

        def agreed():
            named = {self.status(i)["primary"] for i in self.processes}
            return len(named) == 1 and named <= set(self.processes) and named

        [primary] = until("they agree on a primary", agreed)
        return primary

    def make_primary(self, replica):
        def is_primary():
            url = f"http://{self.addresses(self.primary())[1]}/v1/hand-over"
            request = urllib.request.Request(url, json.dumps({"to": replica}).encode(), JSON)
            urllib.request.urlopen(request, timeout=30).close()
            return self.primary() == replica

        until(f"replica {replica} is the primary", is_primary)

    def client(self, replica):
        return Client.of(self, replica)

    def metric(self, replica, name):
        url = f"http://{self.addresses(replica)[2]}/metrics"
        with urllib.request.urlopen(url, timeout=5) as response:
            lines = response.read().decode().splitlines()
        [value] = [line.split()[1] for line in lines if line.startswith(f"{name} ")]
        return float(value)

    def data(self, replica):
        return self.folder / str(replica)

    def set_aside(self, replica):
        """The names of the stores that it has given up."""
        kept = (path.name for path in self.data(replica).iterdir())
        return sorted(name for name in kept if name.startswith(("damaged-", "replaced-")))

    def log(self, replica):
        with suppress(FileNotFoundError):
            return Path(self.logs.name, str(replica)).read_text(errors="replace")
        return ""
