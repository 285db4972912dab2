"""A founding that the operator was cut short in."""

import json

import pytest

from cluster import eventually

pytestmark = pytest.mark.usefixtures("operator")

RECORD = "orders-p0-founding"


def all_have_started(account):
    statuses = [pod["status"].get("containerStatuses", [{}]) for pod in account.pods().values()]
    return [status.get("started") for [status] in statuses] == [True] * 3


def write_record(namespace, text):
    labels = {"trestle.dev/kind": "TableAccount", "trestle.dev/name": "orders"}
    metadata = {"name": RECORD, "labels": labels}
    record = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}
    namespace.apply({**record, "data": {"record.json": text}})


def blank_stores(account):
    """The operator makes the pods, but takes no step while it cannot read the record."""
    write_record(account.namespace, "unreadable")
    account.apply(persistence="Volatile").wait_for("UnreadableObject")
    eventually(lambda: all_have_started(account))
    return [account.replica(pod)["id"] for pod in account.pods()]


def founding_of(ids):
    founders = [{"id": id, "ordinal": ordinal} for ordinal, id in enumerate(ids)]
    return {"cluster": "00000000000000c1", "epoch": 1, "founders": founders}


def interrupt_founding(account, founders_lost):
    """Leaves things as an operator would that died after telling only the first founder, when
    the last `founders_lost` have restarted since. Gives the founding."""
    ids = blank_stores(account)
    ids[3 - founders_lost :] = [f"{n + 1:016x}" for n in range(founders_lost)]
    founding = founding_of(ids)
    account.call_peer_port("orders-p0-0", "/v1/found", founding)
    assert account.namespace.get("secret", "orders-connection") is None
    write_record(account.namespace, json.dumps({"phase": "Founding", **founding}))
    return founding


def test_a_founding_is_finished_while_most_founders_are_left(orders):
    founding = interrupt_founding(orders, founders_lost=1)
    orders.wait_for("Ready")
    assert orders.replica("orders-p0-2")["cluster"] == founding["cluster"]


def test_a_founding_that_cannot_take_hold_is_replaced(orders):
    founding = interrupt_founding(orders, founders_lost=2)
    orders.wait_for("Ready")
    assert orders.replica("orders-p0-0")["cluster"] != founding["cluster"]
    assert {("Warning", "RestartingFounder"), ("Warning", "FoundingAgain")} <= orders.events()


def test_a_call_that_a_replica_refuses_is_reported_and_made_again(orders, namespace):
    ids = blank_stores(orders)
    at_other_ordinals = founding_of(ids[1:] + ids[:1])
    write_record(namespace, json.dumps({"phase": "Founding", **at_other_ordinals}))
    message = orders.wait_for("CallFailed")["message"]
    assert "orders-p0-0" in message and "not among the founders" in message
    assert ("Warning", "CallFailed") in orders.events()

    write_record(namespace, json.dumps({"phase": "Founding", **founding_of(ids)}))
    orders.wait_for("Ready")
