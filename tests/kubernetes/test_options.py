"""The optional parts of a spec, on one account that the last test deletes.

The test cluster neither resizes a volume nor enforces a NetworkPolicy, so only the objects are
checked for those.
"""

import base64
import json
import secrets
import subprocess

import pytest

from account import Account
from cluster import eventually, kubectl

ROW = {"PartitionKey": "p", "RowKey": "r"}
TOLERATION = {"key": "storage", "operator": "Exists"}


@pytest.fixture(scope="module")
def orders(operator, new_namespace, tmp_path_factory):
    with new_namespace() as namespace:
        # A class of its own, which the tests may change.
        provisioner = namespace.list("storageclasses")[0]["provisioner"]
        kind = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass"}
        namespace.apply({**kind, "metadata": {"name": namespace.name}, "provisioner": provisioner})
        account = Account(namespace, "orders", tmp_path_factory.mktemp("orders")).apply(
            storage={"size": "1Gi", "storageClassName": namespace.name},
            pod={"labels": {"team": "shop"}, "tolerations": [TOLERATION]},
            connectionSecret={"labels": {"team": "shop"}, "annotations": {"copy-to": "web"}},
            networkPolicy={"enabled": True},
        )
        account.wait_for("Ready")
        account.client().create_table("Orders").create_entity(ROW)
        yield account
        kubectl("delete", "storageclass", namespace.name)


def rows(account):
    return [dict(row) for row in account.client().get_table_client("Orders").list_entities()]


def test_pods_and_the_secret_get_what_the_spec_gives_and_replicas_log_json(orders):
    pods = orders.pods().values()
    assert all(TOLERATION in pod["spec"]["tolerations"] for pod in pods)
    secret = orders.namespace.get("secret", "orders-connection")
    assert {it["metadata"]["labels"]["team"] for it in [*pods, secret]} == {"shop"}
    assert secret["metadata"]["annotations"]["copy-to"] == "web"
    first_line = orders.namespace.kubectl("logs", "orders-p0-0").splitlines()[0]
    assert json.loads(first_line)["level"] == "INFO"


def test_the_network_policy_comes_and_goes_with_the_spec(orders):
    rules = orders.namespace.get("networkpolicy", "orders-p0")["spec"]["ingress"]
    is_closed = {rule["ports"][0]["port"]: "from" in rule for rule in rules}
    assert is_closed == {7002: True, 10002: True, 9002: False}
    orders.change(networkPolicy={"enabled": False})
    orders.wait_for("Ready")
    assert orders.namespace.list("networkpolicies") == []


def test_nothing_is_changed_while_paused(orders):
    orders.change(paused=True, service={"type": "NodePort"})
    orders.wait_for("Paused")
    assert orders.namespace.get("service", "orders")["spec"]["type"] == "ClusterIP"
    assert rows(orders) == [ROW]
    orders.change(paused=False)
    orders.wait_for("Ready")
    assert orders.namespace.get("service", "orders")["spec"]["type"] == "NodePort"


def test_claims_grow_with_no_restart_once_their_class_allows_it(orders):
    namespace, processes = orders.namespace, orders.processes()

    def size(claim):
        return claim["spec"]["resources"]["requests"]["storage"]

    def size_of_new_claims():
        sets = namespace.list("statefulsets")
        return sets and size(sets[0]["spec"]["volumeClaimTemplates"][0])

    orders.change(storage={"size": "1.5Gi"})
    eventually(lambda: size_of_new_claims() == "1536Mi")
    assert "data-orders-p0-0" in orders.wait_for("VolumeTooSmall")["message"]
    namespace.patch("storageclass", namespace.name, {"allowVolumeExpansion": True})
    orders.wait_for("Ready")
    assert [size(claim) for claim in namespace.list("pvc")] == ["1536Mi"] * 3
    assert orders.processes() == processes


def test_the_key_in_use_is_not_retired_by_two_edits_that_the_operator_sees_as_one(orders):
    keys = orders.namespace.secret("orders-keys")
    orders.change(paused=True, keys={"active": "key2"})
    orders.change(paused=False, keys={"retirements": 1})
    assert "back to 0" in orders.wait_for("KeyInUse")["message"]
    assert orders.connection()["accountKey"] == keys["key1"]

    orders.change(keys={"active": "key1", "retirements": 0})
    orders.wait_for("Ready")
    assert orders.namespace.secret("orders-keys") == keys


def test_keys_that_were_restored_without_their_annotations_are_not_retired(orders):
    namespace, count = orders.namespace, "trestle.dev/retirements"
    orders.change(keys={"retirements": 1})
    orders.wait_for("Ready")
    keys = namespace.secret("orders-keys")
    namespace.patch("secret", "orders-keys", {"metadata": {"annotations": None}})
    orders.poke()
    eventually(
        lambda: count in namespace.get("secret", "orders-keys")["metadata"].get("annotations", {})
    )
    assert namespace.secret("orders-keys") == keys


def test_keys_and_a_certificate_come_from_the_users_secrets_with_no_restart(orders, tmp_path):
    namespace, processes = orders.namespace, orders.processes()
    orders.change(keys={"secretName": "my-keys"}, tls={"secretName": "my-tls"})
    assert "my-keys" in orders.wait_for("SecretMissing")["message"]

    old, new = orders.connection()["accountKey"], base64.b64encode(secrets.token_bytes(64)).decode()
    keys = [f"--from-literal=key1={old}", f"--from-literal=key2={new}"]
    namespace.kubectl("create", "secret", "generic", "my-keys", *keys)
    namespace.kubectl("create", "secret", "generic", "my-tls", "--from-literal=tls.crt=none")
    orders.poke()
    assert "my-tls" in orders.wait_for("UnreadableObject")["message"]

    def supply_certificate(names):
        key, certificate = tmp_path / "tls.key", tmp_path / "tls.crt"
        command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=mine"]
        command += ["-addext", f"subjectAltName={names}", "-keyout", key, "-out", certificate]
        subprocess.run(command, check=True, capture_output=True)
        files = [f"--from-file={file}" for file in [key, certificate, f"ca.crt={certificate}"]]
        namespace.kubectl("delete", "secret", "my-tls")
        namespace.kubectl("create", "secret", "generic", "my-tls", *files)
        orders.poke()
        return certificate.read_text()

    host, served = orders.connection()["host"], namespace.secret("orders-server-tls")
    supply_certificate("DNS:my.example.com")
    assert f"does not name {host}" in orders.wait_for("UnfitCertificate")["message"]
    assert orders.condition("Available")["status"] == "True"
    assert namespace.secret("orders-server-tls") == served

    mine = supply_certificate(f"DNS:localhost,DNS:my.example.com,DNS:{host}")
    orders.wait_for("Ready")
    # Applications get the CA before replicas serve what it signed.
    assert orders.connection()["ca.crt"] == served["ca.crt"] + mine
    assert namespace.secret("orders-server-tls")["tls.crt"] == served["tls.crt"]
    orders.end_stage("server-tls")

    eventually(lambda: orders.all_serve_as("my.example.com"), seconds=120)
    eventually(lambda: orders.answers(new) == {200}, seconds=120)
    assert rows(orders) == [ROW]
    assert orders.processes() == processes


def test_hibernation_keeps_the_data(orders):
    orders.change(hibernated=True)
    orders.wait_for("Hibernated")
    eventually(lambda: not orders.pods())
    orders.change(hibernated=False)
    orders.wait_for("Ready")
    assert rows(orders) == [ROW]
    assert orders.status()["dataLossEpoch"] == 1


def test_volumes_and_keys_go_with_the_account_only_while_its_spec_says_so(orders):
    namespace = orders.namespace

    def owners_under(policy):
        orders.change(deletionPolicy=policy)
        orders.wait_for("Ready")
        kept = [*namespace.list("pvc"), namespace.get("secret", "orders-keys")]
        return {len(it["metadata"].get("ownerReferences", [])) for it in kept}

    assert [owners_under(policy) for policy in ["Delete", "Retain", "Delete"]] == [{1}, {0}, {1}]
    orders.delete()
    eventually(lambda: namespace.list("pvc,secrets", orders.selector) == [])
    assert {it["metadata"]["name"] for it in namespace.list("secrets")} == {"my-keys", "my-tls"}
