"""Resources that several tests share, and the Python SDK inserting into them."""

import threading
import time
import uuid
from contextlib import ExitStack, contextmanager

from azure.core.exceptions import AzureError

from account import Account
from cluster import eventually
from service import Service, web

TABLE = "Orders"
PAUSE_SECONDS = 0.03
FLEET = {
    "persisted": (Account, "Persisted"),
    "volatile": (Account, "Volatile"),
    "persisted-service": (Service, "Persisted"),
    "volatile-service": (Service, "Volatile"),
}


def start_fleet(namespace, folders, *, apart=False):
    """Both kinds in both modes. With `apart`, no node has two replicas of one."""

    def placement(name):
        selector = {"matchLabels": {"trestle.dev/name": name}}
        term = {"topologyKey": "kubernetes.io/hostname", "labelSelector": selector}
        required = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        return {"affinity": required} if apart else {}

    fleet = []
    for name, (kind, persistence) in FLEET.items():
        template = web("always")
        template["spec"] |= placement(name)
        pods = {"template": template} if kind is Service else {"pod": placement(name)}
        # Twenty replicas must fit on nodes of two cores.
        small = {"requests": {"cpu": "20m"}}
        account = kind(namespace, name, folders.mktemp(name))
        fleet.append(account.apply(resources=small, persistence=persistence, **pods))
    for account in fleet:
        account.wait_for("Ready")
        account.client().create_table(TABLE)
    return fleet


class Inserter(threading.Thread):
    """Inserts through the Service. A repeat of an insert that was done counts as a failure."""

    def __init__(self, account, **options):
        super().__init__(daemon=True)
        self.account, self.options = account, options
        self.acknowledged, self.failures, self.longest = [], [], 0
        self._ending = threading.Event()
        self.connect()

    def connect(self):
        """Takes up what the connection Secret holds now."""
        self.table = self.account.client(**self.options).get_table_client(TABLE)

    def run(self):
        while not self._ending.wait(PAUSE_SECONDS):
            key, started = uuid.uuid4().hex, time.monotonic()
            try:
                self.table.create_entity({"PartitionKey": "p", "RowKey": key})
                self.acknowledged.append(key)
            except AzureError as error:
                self.failures.append(error)
            self.longest = max(self.longest, time.monotonic() - started)

    def wait_for_more(self, seconds=90):
        goal = len(self.acknowledged) + 10
        eventually(lambda: len(self.acknowledged) >= goal, seconds)

    def end(self):
        self._ending.set()

    def lost(self):
        table = self.account.client().get_table_client(TABLE)
        return set(self.acknowledged) - {row["RowKey"] for row in table.list_entities()}


@contextmanager
def inserting(fleet, *, may_fail=False, **options):
    """Afterwards checks that no acknowledged insert is lost and, unless `may_fail`, none failed."""
    inserters = [Inserter(account, **options) for account in fleet]
    with ExitStack() as running:
        for inserter in inserters:
            inserter.start()
            running.callback(inserter.end)
            inserter.wait_for_more()
        yield inserters
        for inserter in inserters:
            inserter.wait_for_more()

    for it in inserters:
        it.join()
        counts = f"{len(it.acknowledged)} inserts, {len(it.failures)} failed"
        print(f"{it.account.name}: {counts}, the slowest in {it.longest:.1f} s")
        assert it.lost() == set(), it.account.name
        assert may_fail or it.failures == [], it.account.name
