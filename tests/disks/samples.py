"""Something of every kind that a store holds, and the check that it is all there.

The folders in formats/ outlive this code, so add a kind rather than change one.
"""

import math
import uuid
from datetime import UTC, datetime

from azure.data.tables import (
    EdmType,
    EntityProperty,
    TableAccessPolicy,
    TableAnalyticsLogging,
    TableCorsRule,
    TableMetrics,
    TableRetentionPolicy,
)

from dev import until
from v1 import Transaction, decoded, op
from wire import refused

CENTURIES = "P300Y"
ENTITY = {
    "PartitionKey": "types",
    "RowKey": "ключ 🔑",
    "String": "zoë \0 😀",
    "Empty": "",
    "Binary": bytes(range(256)),
    "Boolean": True,
    "DateTime": datetime(1601, 1, 2, 3, 4, 5, 678901, tzinfo=UTC),
    "Double": -2.5e-300,
    "Infinite": math.inf,
    "Guid": uuid.UUID("01234567-89ab-cdef-0123-456789abcdef"),
    "Int32": -(1 << 31),
    "Int64": EntityProperty((1 << 63) - 1, EdmType.INT64),
}
POLICIES = {
    "staff": TableAccessPolicy(
        start=datetime(2024, 1, 2, tzinfo=UTC),
        expiry=datetime(2999, 1, 1, tzinfo=UTC),
        permission="raud",
    ),
    "empty": None,
}
WEEK = TableRetentionPolicy(enabled=True, days=7)
SETTINGS = {
    "analytics_logging": TableAnalyticsLogging(read=True, delete=True, retention_policy=WEEK),
    "hour_metrics": TableMetrics(enabled=True, include_apis=True, retention_policy=WEEK),
    "minute_metrics": TableMetrics(enabled=True, include_apis=False),
}
CORS = TableCorsRule(
    ["https://shop.localhost"],
    ["GET", "PUT"],
    allowed_headers=["x-ms-*"],
    exposed_headers=["etag"],
    max_age_in_seconds=60,
)
COLLECTIONS = {
    "plain": "dictionary",
    "cleared": "dictionary",
    "mortal": "dictionary",
    "versioned": "dictionary",
    "strict": "queue",
    "concurrent": "concurrentQueue",
}
# The last is larger than a page.
ENTRIES = {b"": b"empty key", b"\x00\xff": b"", b"large": b"0123456789" * 2000}
VERSIONING = {"enabled": True, "retention": CENTURIES}


def write_tables(client, service):
    service.set_service_properties(**SETTINGS, cors=[CORS])
    table = service.create_table("Types")
    table.set_table_access_policy(POLICIES)
    service.create_table("Dropped").create_entity(ENTITY)
    service.delete_table("Dropped")

    bookings = service.create_table("Bookings")
    client.call("PUT", "tables/Bookings/versioning", VERSIONING)
    for hour in [9, 13]:
        bookings.upsert_entity({"PartitionKey": "room", "RowKey": "2", "Hour": hour})
    return table.create_entity(ENTITY)["etag"]


def check_tables(client, service, etag):
    settings = service.get_service_properties()
    assert [vars(rule) for rule in settings.pop("cors")] == [vars(CORS)]
    assert settings == SETTINGS
    assert [table.name for table in service.list_tables()] == ["Bookings", "Types"]
    table = service.get_table_client("Types")
    assert table.get_table_access_policy() == POLICIES
    assert [(it, it.metadata["etag"]) for it in table.list_entities()] == [(ENTITY, etag)]

    old, new = service.get_table_client("Bookings").query_entities("allversions()")
    assert (old["Hour"], new["Hour"], old["SysEndTime"]) == (9, 13, new["SysStartTime"])
    assert client.call("GET", "tables/Bookings/versioning").json()["enabled"]


def write_collections(client, _service):
    client.run(*(op(name, "create", kind=kind) for name, kind in COLLECTIONS.items()))
    client.fill("cleared", ENTRIES)
    client.clear("cleared")
    for queue in ["strict", "concurrent"]:
        client.run(op(queue, "enqueue", values=[b"taken", b"first", b"second"]))
        client.dequeue(queue)
        client.enqueue(queue, b"third")
    client.put("plain", b"removed", b"")
    client.delete("plain", b"removed")
    return [client.put("plain", key, value) for key, value in ENTRIES.items()]


def check_collections(client, _service, versions):
    assert client.collections() == COLLECTIONS
    assert client.entries("plain") == list(ENTRIES.items())
    assert [entry["version"] for entry in client.page("plain")["entries"]] == versions
    assert (client.count("plain"), client.count("cleared"), client.keys("cleared")) == (3, 0, [])
    for queue in ["strict", "concurrent"]:
        client.enqueue(queue, b"new")
        assert client.count(queue) == 4
        assert client.dequeue_batch(queue, 9) == [b"first", b"second", b"third", b"new"]
    assert client.put("plain", b"new", b"") > max(versions)


def write_history(client, _service):
    """Two spells of versioning, with a gap between them."""
    client.call("PUT", "dictionaries/versioned/versioning", VERSIONING)
    versions = [client.put("versioned", b"key", value) for value in [b"1", b"2"]]
    client.call("PUT", "dictionaries/versioned/versioning", {"enabled": False})
    versions.append(client.put("versioned", b"other", b"in the gap"))
    client.call("PUT", "dictionaries/versioned/versioning", VERSIONING)
    versions.append(client.put("versioned", b"key", b"3"))
    client.delete("versioned", b"key")
    settings = client.call("GET", "dictionaries/versioned/versioning").json()
    return {"versions": versions, "retention": settings["retention"]}


def check_history(client, _service, facts):
    def values(**query):
        page = client.call("GET", "dictionaries/versioned/history", key="key", **query).json()
        return [decoded(version["value"]) for version in page["versions"]]

    first, second, in_the_gap, third = facts["versions"]
    assert values(superseded=True) == [b"1", b"2", b"3"]
    assert [values(asOf=time) for time in [first, second, third]] == [[b"1"], [b"2"], [b"3"]]
    with refused(400, "TimeNotCovered"):
        values(asOf=in_the_gap)
    assert client.keys("versioned") == [b"other"]
    settings = client.call("GET", "dictionaries/versioned/versioning").json()
    assert (settings["enabled"], settings["retention"]) == (True, facts["retention"])


def write_receipts(client, _service):
    transaction = client.begin()
    transaction.put("versioned", b"other", b"committed")
    return {"id": transaction.id, "version": transaction.commit(), "answer": add_once(client)}


def add_once(client):
    once = client.sending("Idempotency-Key", "once")
    return once.start(op("mortal", "getOrAdd", key=b"lasting", value=b"")).reply().json()


def check_receipts(client, _service, facts):
    assert Transaction(client, facts["id"]).commit() == facts["version"]
    assert add_once(client) == facts["answer"]


def write_deadlines(client, _service):
    setting = {"timeToLive": CENTURIES}
    client.call("PUT", "dictionaries/mortal/expiry", setting)
    client.put("mortal", b"distant", b"")
    # It passes while the replica is down.
    client.sending("Trestle-Time-To-Live", "PT2S").put("mortal", b"near", b"")
    return deadlines(client)


def deadlines(client):
    found = client.run(*(op("mortal", "get", key=key) for key in [b"distant", b"lasting"]))
    setting = client.call("GET", "dictionaries/mortal/expiry").json()
    return [setting, *(it["found"]["expires"] for it in found)]


def check_deadlines(client, _service, facts):
    assert deadlines(client) == facts and facts[1] and not facts[2]
    until("the near one has expired", lambda: client.keys("mortal") == [b"distant", b"lasting"])
    assert client.count("mortal") == 2


KINDS = {
    "tables": (write_tables, check_tables),
    "collections": (write_collections, check_collections),
    "history": (write_history, check_history),
    "receipts": (write_receipts, check_receipts),
    "deadlines": (write_deadlines, check_deadlines),
}


def begin_receipts(partition):
    """The first receipt of all ends a generation of them, and goes five minutes later. Those after
    it are still there whenever the folder is next opened."""
    partition.client(0).create("plain")
    last_index = partition.status(0)["lastIndex"]
    partition.client(0).sending("Idempotency-Key", "first").put("plain", b"removed", b"")
    until("a generation begins", lambda: partition.status(0)["lastIndex"] >= last_index + 2)


def write(partition):
    """Returns the facts that the check needs and cannot know."""
    begin_receipts(partition)
    ends = partition.client(0), partition.service(0)
    return {kind: write_kind(*ends) for kind, (write_kind, _) in KINDS.items()}


def check(partition, facts):
    for kind, its_facts in facts.items():
        _, check_kind = KINDS[kind]
        check_kind(partition.client(0), partition.service(0), its_facts)
