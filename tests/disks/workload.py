"""Writes of several rows each, with the time of their acknowledgement, and the check of them."""

import copy
import itertools
import math
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from random import Random

from azure.core.exceptions import AzureError

from dev import until
from v1 import MIB, op
from wire import BROKEN, Refusal

DICTIONARY, QUEUE, TABLE = "rows", "items", "Entities"
FAILURES = (*BROKEN, Refusal, AzureError)
PAUSE_SECONDS = 0.03


@dataclass
class Step:
    """One atomic write. No other touches the first of its rows, which so tells if it was made."""

    #: From place and key to the value, or to None for a removal.
    rows: dict[tuple[str, bytes], bytes | None]
    acknowledged: float = math.inf


class Workload:
    def __init__(self, seed):
        self.random, self.numbers, self.steps = Random(seed), itertools.count(), []

    def prepare(self, partition):
        partition.client(0).run(
            op(DICTIONARY, "create", kind="dictionary"), op(QUEUE, "create", kind="queue")
        )
        partition.service(0).create_table(TABLE)

    def row(self, place, size=None):
        """Of any size up to several sectors."""
        key = b"%06d" % next(self.numbers)
        return {(place, key): self.random.randbytes(size or self.random.randint(1, 1500))}

    def item(self):
        return {(QUEUE, b"%06d" % next(self.numbers)): b""}

    @contextmanager
    def step(self, rows):
        self.steps.append(step := Step(rows))
        yield
        step.acknowledged = time.monotonic()

    def operations(self, partition, replica, more=None):
        rows = self.row(DICTIONARY) | self.item() | (more or self.row(DICTIONARY))
        with self.step(rows):
            partition.client(replica).run(*map(as_operation, rows.items()))
        return rows

    def removal(self, partition, replica):
        *_, last = self.operations(partition, replica)
        self.operations(partition, replica, {last: None})

    def batch(self, partition, replica):
        rows = self.row(TABLE) | self.row(TABLE) | self.row(TABLE)
        with self.step(rows), table(partition, replica) as entities:
            entities.submit_transaction([("create", as_entity(row)) for row in rows.items()])

    def transaction(self, partition, replica):
        rows = self.row(TABLE) | self.row(DICTIONARY) | self.item()
        entity, *others = rows.items()
        with self.step(rows), table(partition, replica) as entities:
            transaction = partition.client(replica).begin(idleTimeoutMs=2000)
            entities.create_entity(as_entity(entity), headers=joining(transaction))
            transaction.run(*map(as_operation, others))
            transaction.commit()

    def ballast(self, partition, replica, key=b"ballast"):
        """Fills the log and the overlay. With the same key it adds little to the store."""
        self.operations(partition, replica, {(DICTIONARY, key): self.random.randbytes(MIB)})

    @contextmanager
    def running(self, partition):
        """Writes in every way through whichever replicas run, and goes on after a failure."""
        done = threading.Event()

        def keep_writing(*ways):
            for write in itertools.cycle(ways):
                if done.wait(PAUSE_SECONDS):
                    return
                with suppress(*FAILURES):
                    write(partition, self.random.choice([*partition.processes] or [0]))

        ways = [[self.operations, self.removal], [self.batch, self.transaction]]
        threads = [threading.Thread(target=keep_writing, args=it, daemon=True) for it in ways]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            done.set()
        for thread in threads:
            thread.join()

    def acknowledged(self, by=math.inf):
        return [step for step in self.steps if step.acknowledged < by]

    def after_cut(self, moment):
        """A copy for the life that follows, in which later acknowledgements never came."""
        later = copy.copy(self)
        later.steps = [it if it.acknowledged < moment else Step(it.rows) for it in self.steps]
        return later

    def until_more(self, count=8):
        enough = len(self.acknowledged()) + count
        until("more writes are acknowledged", lambda: len(self.acknowledged()) >= enough)

    def check(self, partition, replica, acknowledged_by=math.inf):
        """It has every write that was acknowledged by then, and each other whole or not at all."""
        found, expected = contents(partition, replica), {}
        lost = [it for it in self.acknowledged(acknowledged_by) if next(iter(it.rows)) not in found]
        assert not lost, f"replica {replica} has lost {len(lost)} acknowledged writes"
        for step in self.steps:
            if next(iter(step.rows)) in found:
                expected |= step.rows
        wrong = [row for row in found | expected if found.get(row) != expected.get(row)]
        assert not wrong, f"replica {replica} has wrong rows, or part of a write: {wrong[:5]}"


def table(partition, replica):
    return partition.service(replica, retry_total=0).get_table_client(TABLE)


def joining(transaction):
    return {"Trestle-Transaction": transaction.id}


def as_operation(row):
    (place, key), value = row
    if place == QUEUE:
        return op(place, "enqueue", values=[key])
    return op(place, "remove", key=key) if value is None else op(place, "set", key=key, value=value)


def as_entity(row):
    (_, key), value = row
    return {"PartitionKey": "p", "RowKey": key.decode(), "Value": value}


def contents(partition, replica):
    client, found = partition.client(replica), {}
    if DICTIONARY in client.collections():
        entries, items = client.entries(DICTIONARY), client.items(QUEUE)
        assert (client.count(DICTIONARY), client.count(QUEUE)) == (len(entries), len(set(items)))
        found |= {(DICTIONARY, key): value for key, value in entries}
        found |= {(QUEUE, item): b"" for item in items}
    with partition.service(replica, retry_total=0) as service:
        if list(service.list_tables()):
            entities = service.get_table_client(TABLE).list_entities()
            found |= {(TABLE, it["RowKey"].encode()): it["Value"] for it in entities}
    return found
