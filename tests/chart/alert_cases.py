"""For each alert, series that must raise it and near misses that must not.

A sample comes every minute for an hour, in promtool's notation: `5+2x3` is 5 7 9 11.
"""

from typing import NamedTuple

ORDERS = {"namespace": "shop", "kind": "TableAccount", "name": "orders"}
PARTITION = ORDERS | {"partition": "0"}
FIRST, SECOND = (PARTITION | {"pod": f"orders-p0-{ordinal}"} for ordinal in (0, 1))
OPERATOR = {"namespace": "system", "pod": "first"}
STANDBY = {"namespace": "system", "pod": "second"}
ACCOUNTS = OPERATOR | {"kind": "TableAccount"}
DAY = 86400
MISMATCHES = "trestle_digest_mismatches_total"


class Series(NamedTuple):
    metric: str
    labels: dict
    samples: str


class Case(NamedTuple):
    alert: str
    # The labels with which it fires at the end of the hour, or None if it must not.
    fires_for: dict | None
    series: list[Series]


def condition(kind, status, reason, samples="1x60"):
    labels = ORDERS | {"condition": kind, "status": status, "reason": reason}
    return Series("trestle_resource_condition", labels, samples)


def expiry(seconds):
    metric = "trestle_resource_certificate_expiry_timestamp_seconds"
    return [Series(metric, ORDERS | {"certificate": "server"}, f"{seconds}x60")]


def replicas(metric, *samples):
    return [Series(metric, *it) for it in zip([FIRST, SECOND], samples, strict=False)]


def volume(free):
    return replicas("trestle_disk_bytes", "100x60") + replicas("trestle_disk_free_bytes", free)


def store(used):
    return replicas("trestle_store_limit_bytes", "100x60") + replicas("trestle_store_bytes", used)


def answers(status, per_minute):
    rates = {"200": 100, status: per_minute}.items()
    return [Series("trestle_requests_total", FIRST | {"status": s}, f"0+{n}x60") for s, n in rates]


def leaders(*samples):
    processes = zip([OPERATOR, STANDBY], samples, strict=False)
    return [Series("trestle_operator_leader", *it) for it in processes]


def errors(of_passes, of_watches):
    return [
        Series("trestle_operator_pass_errors_total", ACCOUNTS, of_passes),
        Series("trestle_operator_watch_errors_total", ACCOUNTS, of_watches),
    ]


FAILING = {"namespace": "system", "kind": "TableAccount"}
CASES = [
    Case("TrestleUnavailable", ORDERS, [condition("Available", "False", "NoQuorum")]),
    Case("TrestleUnavailable", None, [condition("Available", "False", "NoQuorum", "_x60 1")]),
    Case("TrestleUnavailable", None, [condition("Available", "False", "Starting")]),
    Case("TrestleUnavailable", None, [condition("Available", "False", "Hibernated")]),
    Case("TrestleDataLost", ORDERS, [condition("DataLost", "True", "DataLost")]),
    Case("TrestleDataLost", None, [condition("DataLost", "False", "HasQuorum")]),
    # A change of reason does not start the wait again.
    Case(
        "TrestleNotReady",
        ORDERS,
        [
            condition("Ready", "False", "Degraded", "1x55 stale"),
            condition("Ready", "False", "NoQuorum", "_x56 1x4"),
        ],
    ),
    Case("TrestleNotReady", None, [condition("Ready", "False", "Degraded", "_x50 1x10")]),
    Case("TrestleNotReady", None, [condition("Ready", "False", "Hibernated")]),
    Case("TrestleSharedNode", ORDERS, [condition("Spread", "False", "SharedNode")]),
    Case("TrestleSharedNode", None, [condition("Spread", "False", "SharedNode", "_x40 1x20")]),
    Case("TrestleSharedNode", None, [condition("Spread", "True", "Spread")]),
    Case("TrestleCertificateExpiring", ORDERS | {"certificate": "server"}, expiry(13 * DAY)),
    Case("TrestleCertificateExpiring", None, expiry(30 * DAY)),
    Case("TrestleDataLossEpochRose", ORDERS, replicas("trestle_data_loss_epoch", "1x40 0x4 2x14")),
    Case("TrestleDataLossEpochRose", None, replicas("trestle_data_loss_epoch", "0x40 1x19")),
    Case(
        "TrestleDataLossEpochRose",
        None,
        replicas("trestle_data_loss_epoch", "2x60", "2x40 0x4 2x14"),
    ),
    Case("TrestleReplicaLagging", SECOND, replicas("trestle_applied_index", "0+9x60", "50x60")),
    Case(
        "TrestleReplicaLagging",
        None,
        replicas("trestle_applied_index", "90000+90000x60", "0+90000x60"),
    ),
    Case("TrestleFrequentElections", PARTITION, replicas("trestle_term", "1x50 2+1x9")),
    Case("TrestleFrequentElections", None, replicas("trestle_term", "1x50 2 40x8")),
    Case("TrestleVolumeFilling", FIRST, volume(free="10x60")),
    Case("TrestleVolumeFilling", None, volume(free="20x60")),
    Case("TrestleMemoryFilling", ORDERS, store(used="90x60")),
    Case("TrestleMemoryFilling", None, store(used="80x60")),
    Case(
        "TrestleRefusingGrowth", ORDERS, replicas("trestle_refusing_growth", "0x60", "0x57 1 0 0")
    ),
    Case("TrestleRefusingGrowth", None, replicas("trestle_refusing_growth", "1x50 0x9")),
    Case("TrestleDamagedStore", SECOND, replicas("trestle_damaged_stores", "0x60", "0x9 1x50")),
    Case("TrestleDamagedStore", None, replicas("trestle_damaged_stores", "1x50 0x9")),
    # A restart clears the count, and not the alert.
    Case("TrestleReplicasDiffer", ORDERS, replicas(MISMATCHES, "0x30 1x9 0x19", "0x60")),
    Case("TrestleReplicasDiffer", None, replicas(MISMATCHES, "3x60", "0x60")),
    Case("TrestleServerErrors", ORDERS, answers("503", 10)),
    Case("TrestleServerErrors", None, answers("503", 1)),
    Case("TrestleServerErrors", None, answers("404", 100)),
    Case("TrestleOperatorDown", {"namespace": "system"}, leaders("0x60", "0x60")),
    Case("TrestleOperatorDown", {}, leaders("1x30 stale")),
    Case("TrestleOperatorDown", None, leaders("1x30 stale", "0x31 1x28")),
    Case("TrestleOperatorFailing", FAILING, errors("0+1x60", "0x60")),
    Case("TrestleOperatorFailing", FAILING, errors("0x60", "0+1x60")),
    Case("TrestleOperatorFailing", None, errors("0x55 3x4", "0x60")),
]
