"""What the API server refuses, and what it fills in, with no operator running."""

import pytest

import cluster
from account import manifest
from cluster import Refused


@pytest.fixture(scope="module")
def namespace(operator_namespace):
    cluster.apply_definitions()
    operator_namespace.apply(manifest("existing", replicas=5, storage={"size": "20Gi"}))
    yield operator_namespace
    cluster.remove_trestle()


def test_an_empty_or_absent_spec_gets_the_defaults(namespace):
    without_spec = manifest("a" * 40)
    del without_spec["spec"]
    for account in [manifest("a"), without_spec]:
        assert namespace.apply(account, "--dry-run=server")["spec"] == {
            "replicas": 3,
            "persistence": "Persisted",
            "accountName": "trestle",
            "storage": {"size": "10Gi"},
            "service": {"type": "ClusterIP"},
            "tls": {"enabled": True},
            "resources": {},
            "keys": {"active": "key1", "retirements": 0},
            "connectionSecret": {},
            "networkPolicy": {"enabled": False},
            "paused": False,
            "hibernated": False,
            "deletionPolicy": "Retain",
        }


@pytest.mark.parametrize(
    ("name", "spec", "refusal"),
    [
        ("a" * 41, {}, "at most 40 characters"),
        ("with.dot", {}, "DNS label"),
        ("1st", {}, "starts with a letter"),
        ("a-secondary", {}, "must not end in -secondary"),
        ("a", {"replicas": 2}, "at least 3 replicas"),
        ("a", {"replicas": 16}, "less than or equal to 15"),
        ("a", {"persistence": "Sometimes"}, "Unsupported value"),
        ("a", {"accountName": "Upper"}, "spec.accountName"),
        ("a", {"storage": {"size": "plenty"}}, "must be a quantity"),
        ("a", {"storage": {"size": "0"}}, "must be a quantity"),
        ("a", {"service": {"type": "ExternalName"}}, "Unsupported value"),
        ("a", {"resources": {"limits": {"memory": "1 GB"}}}, "spec.resources.limits.memory"),
        ("a", {"tls": {"extraNames": ["not a name"]}}, "spec.tls.extraNames"),
        ("a", {"tls": {"enabled": False, "secretName": "mine"}}, "needs tls.enabled"),
        ("a", {"persistence": "Volatile", "hibernated": True}, "cannot hibernate"),
        ("a", {"keys": {"active": "key3"}}, "Unsupported value"),
        ("a", {"keys": {"secretName": "../other"}}, "spec.keys.secretName"),
        ("a", {"tables": [{"name": "Orders"}, {"name": "orders"}]}, "can be listed once"),
        ("a", {"tables": [{"name": "Orders", "timeToLive": "1 hour"}]}, "timeToLive"),
        ("a", {"tables": [{"name": "Orders", "timeToLive": "P0D"}]}, "above zero"),
    ],
)
def test_a_bad_account_is_refused(namespace, name, spec, refusal):
    with pytest.raises(Refused, match=refusal):
        namespace.apply(manifest(name, **spec))


@pytest.mark.parametrize(
    ("change", "refusal"),
    [
        ({"replicas": 2}, "at least 3 replicas"),
        ({"persistence": "Volatile"}, "persistence cannot be changed"),
        ({"accountName": "other"}, "accountName cannot be changed"),
        ({"storage": None}, "volumes cannot shrink"),
        ({"storage": {"size": "20G"}}, "volumes cannot shrink"),
        ({"storage": {"storageClassName": "other"}}, "storageClassName cannot be changed"),
        ({"tls": {"enabled": False}}, "tls.enabled cannot be changed"),
        ({"keys": {"active": "key2", "retirements": 1}}, "only after applications have moved"),
        (None, "volumes cannot shrink"),
    ],
)
def test_a_change_that_cannot_be_made_is_refused(namespace, change, refusal):
    with pytest.raises(Refused, match=refusal):
        namespace.patch("tableaccount", "existing", {"spec": change})


TEMPLATE = {"spec": {"containers": [{"name": "web", "image": "web", "args": ["kept"]}]}}


def test_a_service_has_the_defaults_and_rules_of_an_account_and_keeps_its_template(namespace):
    account = namespace.apply(manifest("a"), "--dry-run=server")
    service = namespace.apply(manifest("existing", "ReliableService", template=TEMPLATE))
    assert service["spec"] == {**account["spec"], "template": TEMPLATE}
    with pytest.raises(Refused, match="persistence cannot be changed"):
        namespace.patch("reliableservice", "existing", {"spec": {"persistence": "Volatile"}})


@pytest.mark.parametrize(
    ("name", "spec", "refusal"),
    [
        ("a" * 41, {"template": TEMPLATE}, "at most 40 characters"),
        ("a", {"template": TEMPLATE, "replicas": 2}, "at least 3 replicas"),
        ("a", {"template": TEMPLATE, "pod": {}}, "unknown field"),
        ("a", {}, "spec.template: Required"),
        ("a", {"template": {"spec": {"containers": []}}}, "at least 1 item"),
        ("a", {"template": {"spec": {"containers": [{"name": "web"}]}}}, "image: Required"),
    ],
)
def test_a_bad_service_is_refused(namespace, name, spec, refusal):
    with pytest.raises(Refused, match=refusal):
        namespace.apply(manifest(name, "ReliableService", **spec))
