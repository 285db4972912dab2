"""What the operator does to an account after it is Ready, and what it leaves alone."""

import pytest

import cluster
from cluster import eventually, requests_served

pytestmark = pytest.mark.usefixtures("operator")

ROW = {"PartitionKey": "p", "RowKey": "r"}
KINDS = "tableaccounts,statefulsets,services,poddisruptionbudgets,secrets,configmaps"


def rows(account):
    return [dict(row) for row in account.client().get_table_client("Orders").list_entities()]


def test_a_settled_account_causes_no_writes_even_across_an_operator_upgrade(orders):
    # The API server respells these quantities, which must not look like drift.
    orders.apply(resources={"limits": {"cpu": "1.0", "memory": "0.5Gi"}}).wait_for("Ready")

    def writes():
        applies = requests_served("APPLY", KINDS.replace(",", "|"))
        stored = orders.namespace.list("secrets,configmaps", orders.selector)
        versions = {it["metadata"]["name"]: it["metadata"]["resourceVersion"] for it in stored}
        return applies, versions, orders.events()

    def passes():
        return requests_served("GET", "poddisruptionbudgets")

    before, processes = writes(), orders.processes()
    assert before[0] > 0 and "orders-p0-template" in before[1]
    # Helm's own apply of the operator's disruption budget would be counted.
    cluster.install_chart("--set", "image.pullPolicy=Never", "--server-side=false")
    goal = passes() + 3
    eventually(lambda: orders.poke() or passes() >= goal)

    assert writes() == before
    assert orders.processes() == processes


def test_edits_to_its_objects_are_undone_but_lost_keys_are_not_replaced(orders, namespace):
    orders.apply().wait_for("Ready")
    connection = orders.connection()

    namespace.patch("pdb", "orders-p0", {"spec": {"maxUnavailable": 2}})
    namespace.patch("service", "orders", {"metadata": {"annotations": {"theirs": "stays"}}})
    namespace.patch("service", "orders", {"spec": {"selector": {"extra": "label"}}})
    namespace.kubectl("delete", "secret/orders-connection", "service/orders-secondary")
    eventually(lambda: namespace.get("pdb", "orders-p0")["spec"]["maxUnavailable"] == 1)
    eventually(lambda: "extra" not in namespace.get("service", "orders")["spec"]["selector"])
    eventually(lambda: namespace.get("service", "orders-secondary"))
    eventually(lambda: namespace.get("secret", "orders-connection"))
    assert orders.connection() == connection
    assert namespace.get("service", "orders")["metadata"]["annotations"]["theirs"] == "stays"

    namespace.kubectl("delete", "secret", "orders-keys")
    orders.poke()
    assert "orders-keys" in orders.wait_for("SecretLost")["message"]
    assert namespace.get("secret", "orders-keys") is None


def test_the_certificate_has_every_name_and_is_renewed_without_a_restart(orders, namespace):
    orders.apply().wait_for("Ready")
    connection, processes = orders.connection(), orders.processes()
    assert connection["ca-bundle.crt"].startswith(connection["ca.crt"])
    assert connection["ca-bundle.crt"].count("BEGIN CERTIFICATE") > 50
    assert not any("PRIVATE KEY" in value for value in connection.values())

    pod = (orders.pods()["orders-p0-0"]["status"]["podIP"], 10002)
    for service in ["orders", "orders-secondary"]:
        full_name = f"{service}.{namespace.name}.svc.cluster.local"
        assert orders.is_served_as((full_name, 443), full_name)
        for name in [service, f"{service}.{namespace.name}", f"{service}.{namespace.name}.svc"]:
            assert orders.is_served_as(pod, name), name
    assert orders.is_served_as(pod, "localhost")
    assert orders.is_served_as(pod, "127.0.0.1")
    assert not orders.is_served_as(pod, "tables.example.com")

    orders.change(tls={"extraNames": ["tables.example.com"]})
    eventually(lambda: ("Normal", "CertificateRenewed") in orders.events())
    orders.refresh_secrets()
    eventually(lambda: orders.is_served_as(pod, "tables.example.com"), seconds=120)
    assert orders.processes() == processes
    assert orders.connection() == connection


def test_replicas_are_added_without_a_restart(orders):
    orders.apply(tls={"enabled": False}, service={"type": "NodePort"}).wait_for("Ready")
    assert orders.connection()["endpoint"].startswith("http://")
    orders.client().create_table("Orders").create_entity(ROW)
    processes = orders.processes()

    orders.change(replicas=4)
    orders.wait_for("Ready")
    assert orders.status()["readyReplicas"] == 4
    assert rows(orders) == [ROW]
    assert processes.items() <= orders.processes().items()


def test_an_account_applied_again_finds_its_data_and_its_keys(orders, namespace):
    orders.apply().wait_for("Ready")
    client, connection = orders.client(), orders.connection()
    client.create_table("Orders").create_entity(ROW)

    orders.delete("--cascade=foreground")
    left = namespace.list(f"{KINDS},pods,pvc", orders.selector)
    kept = {item["metadata"]["name"] for item in left}
    assert kept == {"orders-keys", "orders-server-ca", *(f"data-orders-p0-{n}" for n in range(3))}

    orders.apply().wait_for("Ready")
    assert ("Normal", "Adopted") in orders.events()
    assert orders.connection() == connection
    assert rows(orders) == [ROW]


def test_a_namespace_can_be_deleted_while_the_operator_is_stopped(orders, namespace):
    orders.apply().wait_for("Ready")
    with cluster.operator_stopped():
        cluster.kubectl("delete", "namespace", namespace.name, "--timeout=120s")


def test_objects_of_someone_else_are_not_taken_over(orders, namespace):
    namespace.kubectl("create", "service", "clusterip", "orders", "--tcp=80")
    theirs = namespace.get("service", "orders")
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    metadata = {"name": "data-orders-p0-1"}
    namespace.apply(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": claim}
    )

    assert "Service orders " in orders.apply().wait_for("NameConflict")["message"]
    assert ("Warning", "NameConflict") in orders.events()
    assert namespace.get("service", "orders") == theirs

    namespace.kubectl("delete", "service", "orders")
    eventually(lambda: "data-orders-p0-1" in orders.condition("Ready")["message"])
    assert namespace.list("statefulsets") == []

    namespace.kubectl("delete", "pvc", "data-orders-p0-1")
    orders.wait_for("Ready")
