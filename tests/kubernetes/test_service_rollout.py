"""Applications that are seldom or never ready: the role stays put, and changes still roll out."""

import time

import pytest

from account import is_ready
from cluster import eventually
from service import Service, web

ROW = {"PartitionKey": "p", "RowKey": "r"}
# The operator's first wait is 16 s with the probe of `web`, and 10 s with none.
QUIET_SECONDS = 25


@pytest.fixture(scope="module")
def services(operator, shop, new_namespace, tmp_path_factory):
    """Started together, so that their waits overlap. A careless rollout would lose their data."""
    templates = {
        # With no probe, it looks ready each time that it starts.
        "crashing": web("crash", readinessProbe=None),
        "standby": web("primary-only"),
    }
    with new_namespace() as namespace:
        services = {
            name: Service(namespace, name, tmp_path_factory.mktemp(name)) for name in templates
        }
        for name, service in services.items():
            service.apply(persistence="Volatile", template=templates[name])
        services["standby"].wait_for("Ready")
        services["crashing"].wait_for("ApplicationNotReady")
        yield services


def rows(service):
    return [dict(row) for row in service.client().get_table_client("Orders").list_entities()]


def restarts(service):
    return [
        pod["status"]["containerStatuses"][0]["restartCount"] for pod in service.pods().values()
    ]


def test_neither_role_flaps_and_storage_answers_while_the_application_is_down(services):
    crashing, standby = services["crashing"], services["standby"]
    eventually(lambda: min(restarts(crashing)) > 0 and standby.ask("-primary"))
    terms, primary = [crashing.term(), standby.term()], standby.primary()
    call, reached = crashing.store_caller(), set()

    deadline = time.monotonic() + QUIET_SECONDS
    while time.monotonic() < deadline:
        reached.add(call("/v1/replica")["ordinal"])
        assert standby.ask("-primary") == standby.ask() == {"pod": primary, "version": "1"}
        time.sleep(0.2)

    assert [crashing.term(), standby.term()] == terms
    assert crashing.steps() == standby.steps() == []
    assert reached == {0, 1, 2}
    assert crashing.ask() == {}
    assert crashing.condition("Available")["status"] == "True"
    assert [name for name, pod in standby.pods().items() if is_ready(pod)] == [primary]
    assert standby.condition("Drainable")["reason"] == "ApplicationBlocksDrains"
    assert not any(map(standby.namespace.may_evict, standby.pods()))


def test_a_fix_and_an_upgrade_roll_out_with_the_primary_last_and_lose_nothing(services):
    behaviours = {"crashing": "always", "standby": "primary-only"}
    before = {name: (service.primary(), service.uids()) for name, service in services.items()}
    started = time.monotonic()
    for name, service in services.items():
        service.client().create_table("Orders").create_entity(ROW)
        service.change(template=web(behaviours[name], "2"))

    for name, service in services.items():
        service.wait_for("Ready", seconds=180)
        print(f"{name} was rolled out in {time.monotonic() - started:.0f} s")
        primary, uids = before[name]
        assert not set(uids.values()) & set(service.uids().values())
        assert eventually(lambda s=service: s.ask("-primary"))["version"] == "2"
        assert rows(service) == [ROW]

        steps = service.steps()
        moves = [step for step in steps if step[0] != "ReplacingPod"]
        assert [pod for _, pod in moves] == [primary]
        assert sorted(pod for step, pod in steps if step == "ReplacingPod") == sorted(uids)
        assert steps.index(moves[0]) < steps.index(("ReplacingPod", primary))
        assert ("Warning", "NoQuorum") not in service.events()
        budget = service.namespace.get("pdb", f"{name}-p0")
        assert budget["spec"]["maxUnavailable"] == 1
        assert budget["metadata"]["generation"] > 1, "it was closed while pods were deleted"
    assert services["standby"].steps()[-1] == ("ReplacingPod", before["standby"][0])


def test_a_broken_template_stops_at_the_first_pod(services):
    fixed = services["crashing"]
    eventually(lambda: all(map(is_ready, fixed.pods().values())))
    uids = fixed.uids()
    fixed.change(template=web("always", "3", image="localhost/absent:1", imagePullPolicy="Never"))

    def replaced():
        return [name for name, uid in fixed.uids().items() if uid != uids[name]]

    eventually(lambda: replaced() and fixed.status()["readyReplicas"] == 3)
    time.sleep(6)
    [first] = replaced()
    assert f"application in {first} has yet to be ready" in fixed.wait_for("RollingOut")["message"]
    assert not any("deletionTimestamp" in pod["metadata"] for pod in fixed.pods().values())
    assert fixed.ask()["version"] == "2"
