"""Measurements of what happens to a cluster: a lost primary, a stall, a hand-over, a quiet time."""

import signal
import time
from collections.abc import Callable

from load import UNTIL_STOPPED, Settings
from machine import cpu_seconds, memory_mib
from systems.base import Cluster
from trials import Figures

# A write starts every 2.5 ms, whatever became of the earlier ones. So no system is held to the
# time-out of a call that went to a dead primary.
PROBES: Settings = {"clients": 40, "rate": 400, "retry_after": 100, "seconds": UNTIL_STOPPED}
CALM_SECONDS = 0.5
STALL_SECONDS = 0.3
STALLS = 3


def under_writes(cluster: Cluster, settings: Settings, event: Callable[[int], None]) -> Figures:
    """The longest time that a secondary acknowledges no write, as `event` hits the primary."""
    primary, *_, secondary = cluster.roles()
    term = cluster.term()
    with cluster.load("upsert", **settings | PROBES, address=cluster.address(secondary)) as load:
        time.sleep(CALM_SECONDS)
        event(primary)
        cluster.roles()
        time.sleep(CALM_SECONDS)
        return {"gap_ms": load.stop().longest_gap_ms, "elections": cluster.term() - term}


def kill(cluster: Cluster, settings: Settings) -> Figures:
    return under_writes(cluster, settings, cluster.stop)


def stall(cluster: Cluster, settings: Settings) -> Figures:
    def pause(primary: int) -> None:
        for _ in range(STALLS):
            cluster.processes[primary].send_signal(signal.SIGSTOP)
            time.sleep(STALL_SECONDS)
            cluster.processes[primary].send_signal(signal.SIGCONT)
            time.sleep(CALM_SECONDS)

    return under_writes(cluster, settings, pause)


def hand_over(cluster: Cluster, settings: Settings) -> Figures:
    figures = under_writes(cluster, settings, lambda _: cluster.hand_over())
    if not figures["elections"]:
        raise RuntimeError("the primary kept its role")
    return figures


def idle(cluster: Cluster, settings: Settings) -> Figures:
    """Of the member that uses most."""
    seconds = float(str(settings["seconds"]))
    pids = [process.pid for process in cluster.processes.values()]
    time.sleep(CALM_SECONDS)
    before = {pid: cpu_seconds(pid) for pid in pids}
    time.sleep(seconds)
    return {
        "cpu_percent": max(cpu_seconds(pid) - before[pid] for pid in pids) * 100 / seconds,
        "resident_mib": max(memory_mib(pid, "VmRSS") for pid in pids),
        "anonymous_mib": max(memory_mib(pid) for pid in pids),
    }


def restart(cluster: Cluster, _: Settings) -> Figures:
    return {"start_ms": 1000 * cluster.restart(cluster.roles()[-1], signal.SIGTERM)}
