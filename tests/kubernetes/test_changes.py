"""Planned changes, under inserts on the SDK's default settings: none fails, and none is lost."""

import base64
import json
import subprocess

import pytest

from cluster import eventually, kill_operator, kubectl, requests_served
from traffic import inserting, start_fleet

# The first test's time includes the start of twelve replicas.
pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def fleet(operator, shop, new_namespace, tmp_path_factory):
    with new_namespace() as namespace:
        yield start_fleet(namespace, tmp_path_factory)


def settle(fleet):
    for account in fleet:
        account.wait_for("Ready", seconds=150)
        assert account.status()["dataLossEpoch"] == 1


def test_traffic_alone_causes_no_writes(fleet):
    def writes():
        kinds = "tableaccounts|reliableservices|statefulsets|secrets|persistentvolumeclaims"
        return [requests_served(verb, kinds) for verb in ["APPLY", "PATCH", "PUT"]]

    for account in fleet:
        account.wait_for("Drainable", kind="Drainable")
    with inserting(fleet):
        before, goal = writes(), requests_served("GET", "poddisruptionbudgets") + 9
        pokes = 0
        while requests_served("GET", "poddisruptionbudgets") < goal:
            fleet[pokes % len(fleet)].poke()
            pokes += 1
        applies, patches, puts = writes()
        assert [applies, patches - pokes, puts] == before
    assert {member["lag"] for it in fleet for member in it.status()["members"]} == {0}


def test_a_rollout_waits_for_its_evictions_and_outlives_the_operator(fleet):
    namespace, held_up = fleet[0].namespace, fleet[1]
    before = [(account.primary(), account.uids()) for account in fleet]
    # Kubernetes evicts no pod that has two budgets.
    namespace.kubectl("create", "pdb", "second", held_up.selector, "--max-unavailable=0")
    with inserting(fleet):
        for account in fleet:
            account.change(resources={"limits": {"memory": "600Mi"}})
        held_up.wait_for("EvictionRefused")
        assert not any("deletionTimestamp" in pod["metadata"] for pod in held_up.pods().values())
        assert held_up.uids() == before[1][1]
        namespace.kubectl("delete", "pdb", "second")
        eventually(held_up.steps)
        kill_operator()
        settle(fleet)

    for account, (primary, uids) in zip(fleet, before, strict=True):
        assert not set(uids.values()) & set(account.uids().values())
        assert account.steps()[-2:] == [("HandingOver", primary), ("ReplacingPod", primary)]


def test_three_to_five_to_three_replicas(fleet):
    namespace, processes = fleet[0].namespace, [account.processes() for account in fleet]

    def scale(replicas):
        for it in fleet:
            namespace.kubectl("scale", it.kind, it.name, f"--replicas={replicas}")
        settle(fleet)
        assert [it.status()["readyReplicas"] for it in fleet] == [replicas] * 4

    with inserting(fleet) as inserters:
        scale(5)
        # The hardest case: the primary is one of those that go, and clients are connected anew.
        for account, inserter in zip(fleet, inserters, strict=True):
            account.call_peer_port(account.primary(), "/v1/hand-over", {"to": 4})
            inserter.connect()
        scale(3)
        eventually(lambda: len(namespace.list("pods")) == 12 and len(namespace.list("pvc")) == 6)

    assert [account.processes() for account in fleet] == processes
    assert all(account.is_whole() for account in fleet)


def secrets_of(namespace):
    """Every account key, and a line of every private key, as they are and as a Secret has them."""
    found = set()
    for secret in namespace.list("secrets"):
        for name in secret["data"].keys() & {"key1", "key2", "tls.key"}:
            lines = base64.b64decode(secret["data"][name]).decode().splitlines()
            found |= {secret["data"][name], lines[2 if name == "tls.key" else 0]}
    return found


def test_new_certificates_and_a_new_key(fleet, operator_namespace):
    accounts, services, namespace = fleet[:2], fleet[2:], fleet[0].namespace
    processes, uids = [it.processes() for it in accounts], [it.uids() for it in services]
    old_keys = [account.connection()["accountKey"] for account in fleet]
    old_secrets = secrets_of(namespace)

    with inserting(fleet) as inserters:
        for account in fleet:
            namespace.kubectl("delete", "secret", f"{account.name}-peer-tls")
            account.change(tls={"extraNames": ["tables.example.com"]}, keys={"active": "key2"})
        settle(fleet)
        for account, inserter, old in zip(fleet, inserters, old_keys, strict=True):
            assert account.connection()["accountKey"] != old
            assert account.answers(old) == {200}
            inserter.connect()
            account.change(keys={"retirements": 1})
        settle(fleet)
        for account in fleet:
            account.refresh_secrets()
        for account, old in zip(fleet, old_keys, strict=True):
            eventually(lambda it=account, key=old: it.answers(key) == {401}, seconds=120)
            assert account.all_serve_as("tables.example.com")
            assert account.all_present_the_peer_certificate()

    assert [account.processes() for account in accounts] == processes
    for service, old in zip(services, uids, strict=True):
        assert not set(old.values()) & set(service.uids().values())
        for pod in service.pods():
            variables = namespace.kubectl("exec", pod, "-c", "web", "--", "env")
            assert f"TRESTLE_ACCOUNT_KEY={service.connection()['accountKey']}\n" in variables

    told = namespace.describe(lines=-1) + operator_namespace.describe(lines=-1)
    told += json.dumps(namespace.list("trestle,statefulsets,pods,configmaps,events"))
    told += json.dumps([namespace.secret(f"{it.name}-p0-template") for it in fleet])
    assert "KeyReplaced: " in told
    assert not [secret for secret in old_secrets | secrets_of(namespace) if secret in told]


def test_a_new_peer_authority(fleet):
    account = fleet[1]
    namespace, processes = account.namespace, account.processes()
    old, outages = namespace.secret("volatile-peer-tls"), account.times_raised("NoQuorum")

    def mounted():
        return namespace.secret("volatile-peer-tls")

    def is_every_call_answered():
        """Each on a new connection, made with what the Secret holds now."""
        return all(replica["ready"] for replica in account.replicas().values())

    def all_trust_the_new_authority():
        files = account.files("peer-ca")
        command = ["openssl", "req", "-new", "-noenc", "-newkey", "ed25519", "-subj", "/CN=probe"]
        command += [
            "-CA",
            "tls.crt",
            "-CAkey",
            "tls.key",
            "-keyout",
            "leaf.key",
            "-out",
            "leaf.crt",
        ]
        command += ["-addext", "basicConstraints=CA:FALSE"]
        subprocess.run(command, cwd=files, check=True, capture_output=True)
        try:
            return account.replicas(leaf=(files / "leaf.crt", files / "leaf.key"))
        except OSError:
            return False

    with inserting([account]):
        namespace.kubectl("delete", "secret", "volatile-peer-ca")
        account.poke()
        eventually(lambda: mounted()["ca.crt"].count("BEGIN CERTIFICATE") == 2)
        assert mounted()["tls.crt"] == old["tls.crt"] and is_every_call_answered()
        account.refresh_secrets()
        eventually(all_trust_the_new_authority, seconds=120)

        account.end_stage("peer-tls")
        assert mounted()["tls.crt"] != old["tls.crt"] and is_every_call_answered()
        eventually(account.all_present_the_peer_certificate, seconds=120)

        account.end_stage("peer-tls")
        assert mounted()["ca.crt"] == namespace.secret("volatile-peer-ca")["tls.crt"]
        assert is_every_call_answered()

    assert account.processes() == processes
    assert account.times_raised("NoQuorum") == outages


def test_a_node_drain_and_what_it_leaves(fleet):
    volatile = fleet[1]
    node = volatile.pods()[volatile.primary()]["spec"]["nodeName"]
    ours = "--pod-selector=trestle.dev/partition"
    try:
        with inserting(fleet):
            kubectl("drain", node, ours, "--delete-emptydir-data", "--timeout=150s")
            for account in fleet:
                eventually(account.is_whole)
                assert node not in {pod["spec"]["nodeName"] for pod in account.pods().values()}
            settle(fleet)
    finally:
        kubectl("uncordon", node)

    # Three replicas are now on two nodes. The runbook's remedy is to delete one that shares.
    shared = volatile.wait_for("SharedNode", kind="Spread")["message"].split(", ")[0]
    others = volatile.pods().keys() - {shared}
    eventually(lambda: all(map(volatile.namespace.may_evict, others)))
    volatile.namespace.kubectl("delete", "pod", shared, "--wait=false")
    eventually(lambda: not any(map(volatile.namespace.may_evict, others)))
    volatile.wait_for("Spread", kind="Spread")
