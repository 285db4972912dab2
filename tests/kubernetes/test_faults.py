"""Lost volumes, nodes and majorities. No acknowledged write is lost while a majority is left."""

import time
from contextlib import contextmanager, nullcontext

import pytest

from cluster import eventually, lab, operator_stopped
from traffic import TABLE, inserting, start_fleet

# The first test's time includes the start of twelve replicas.
pytestmark = pytest.mark.timeout(600)

# The tests reach Services through node1.
NODE = "node2"
ROW = {"PartitionKey": "before", "RowKey": "the loss"}


@pytest.fixture(scope="module")
def fleet(operator, shop, new_namespace, tmp_path_factory):
    with new_namespace() as namespace:
        yield start_fleet(namespace, tmp_path_factory, apart=True)


def lead_from_the_node(account):
    [pod] = [name for name, it in account.pods().items() if it["spec"]["nodeName"] == NODE]
    if (primary := account.primary()) != pod:
        account.call_peer_port(primary, "/v1/hand-over", {"to": account.replica(pod)["ordinal"]})
    assert account.primary() == pod
    return pod


def by_mode(fleet):
    """The persisted ones, and the volatile ones."""
    return fleet[::2], fleet[1::2]


def wipe(replicas, *options):
    """Deletes these pods of these resources together, with any volume that they have."""
    accounts, pods = zip(*replicas, strict=True)
    claims = [account.claim(pod) for account, pod in zip(accounts, pods, strict=True)]
    doomed = [*claims, *(f"pod/{pod}" for pod in pods)]
    accounts[0].namespace.kubectl("delete", "--ignore-not-found", *options, *doomed)


@contextmanager
def deleted_volume(fleet):
    pods = [lead_from_the_node(account) for account in fleet]
    stores = [account.replica(pod)["id"] for account, pod in zip(fleet, pods, strict=True)]
    wipe(zip(fleet, pods, strict=True))
    yield
    for account, pod, store in zip(fleet, pods, stores, strict=True):
        eventually(account.is_whole, seconds=90)
        assert account.replica(pod)["id"] != store


def node_fault(begin, end):
    @contextmanager
    def fault(fleet):
        for account in fleet:
            lead_from_the_node(account)
        lab(*begin)
        try:
            yield
        finally:
            lab(*end)

    return fault


FAULTS = {
    "deleted volume": deleted_volume,
    "partitioned node": node_fault(["cut", NODE], ["mend", NODE]),
    "killed node": node_fault(["down", NODE], ["up"]),
}


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize(
    "around", [operator_stopped, nullcontext], ids=["operator stopped", "operator running"]
)
def test_no_acknowledged_write_is_lost(fleet, around, fault):
    # On its default settings the SDK waits minutes for a pod that is gone. These inserts show that
    # the others serve meanwhile.
    impatient = inserting(fleet, may_fail=True, connection_timeout=1, read_timeout=3, retry_total=0)
    with around(), inserting(fleet, may_fail=True), impatient as inserters:
        with FAULTS[fault](fleet):
            for inserter in inserters:
                inserter.wait_for_more()
        for account in fleet:
            eventually(account.is_whole, seconds=120)
    for account in fleet:
        account.wait_for("Ready")
        assert account.replica(account.primary())["epoch"] == 1


def rows(account):
    table = account.client().get_table_client(TABLE)
    return [dict(row) for row in table.query_entities("PartitionKey eq 'before'")]


def wait_for_epoch(account, epoch):
    eventually(lambda: account.status().get("dataLossEpoch") == epoch, seconds=90)
    account.wait_for("Ready", seconds=90)
    assert {replica["epoch"] for replica in account.replicas().values()} == {epoch}


def accept_loss(account):
    """Runs the command that the condition gives."""
    command = account.condition("DataLost")["message"].split("kubectl ")[1]
    account.namespace.kubectl(*command.split())


def test_a_lost_majority_goes_on_from_its_survivor_and_a_persisted_one_only_when_told(fleet):
    persisted, volatile = by_mode(fleet)
    # As in a manifest that has outlived an earlier resource of this name.
    stale = "trestle.dev/accept-data-loss=00000000000000c1/2"
    for account in fleet:
        account.client().get_table_client(TABLE).create_entity(ROW)
        account.namespace.kubectl("annotate", account.kind, account.name, stale)
    # With time to end, one could go on voting until the other is rebuilt, and nothing be lost.
    wipe([(account, f"{account.name}-p0-{n}") for account in fleet for n in [0, 2]], "--now")

    for account in volatile:
        wait_for_epoch(account, 2)
        assert account.wait_for("Recovered", kind="DataLost")["status"] == "True"

    for account in persisted:
        survivor = f"{account.name}-p0-1"
        assert f"go on from {survivor}" in account.wait_for("DataLost")["message"]
        account.poke()
        time.sleep(3)
        assert account.condition("DataLost")["status"] == "True"
        assert account.condition("Available")["status"] == "False"
        assert account.replica(survivor)["epoch"] == 1

    for account in fleet:
        accept_loss(account)
    for account in fleet:
        wait_for_epoch(account, 2)
        assert account.wait_for("HasQuorum", kind="DataLost")["status"] == "False"
        assert {("Warning", "DataLost"), ("Warning", "Recovering")} <= account.events()
        assert rows(account) == [ROW]


def test_with_no_survivor_it_starts_empty_and_says_so(fleet):
    persisted, volatile = by_mode(fleet)
    epoch = fleet[0].status()["dataLossEpoch"] + 1
    fleet[0].namespace.kubectl("delete", "pvc,pods", "--all")

    for account in persisted:
        eventually(lambda it=account: "start empty" in it.condition("DataLost")["message"])
        accept_loss(account)
    for account in fleet:
        wait_for_epoch(account, epoch)
        assert ("Warning", "StartingEmpty") in account.events()
        assert list(account.client().list_tables()) == []
    assert {account.condition("DataLost")["status"] for account in volatile} == {"True"}
    assert {account.condition("DataLost")["status"] for account in persisted} == {"False"}
