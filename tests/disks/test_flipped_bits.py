"""A flipped bit is never served or copied, and the replica that has it is rebuilt if it can be."""

import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from random import Random

import pytest

from dev import until
from flips import ENDINGS, Original, files_by_kind, flip_anywhere, flip_in, identity, snapshot_of
from workload import DICTIONARY, FAILURES

STATE = "store/state.redb"


@pytest.fixture(scope="module", params=ENDINGS)
def alone(request, scratch, seed):
    return Original.make(scratch / f"alone-{request.param}", seed, 1, ENDINGS[request.param])


@pytest.fixture(scope="module")
def originals(scratch, seed):
    return {name: Original.make(scratch / name, seed, 3, how) for name, how in ENDINGS.items()}


def each(trial, cases, folder, seed, at_once=4):
    """Runs trials side by side, since they mostly wait, and counts what they return."""

    def run(number, case):
        outcome = trial(folder / str(number), Random(f"{seed} {number}"), *case)
        shutil.rmtree(folder / str(number))
        return outcome

    pool = ThreadPoolExecutor(at_once)
    try:
        outcomes = Counter(pool.map(run, range(len(cases)), cases))
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"{len(cases)} flips: {dict(outcomes)}")
    return outcomes


@contextmanager
def noting(flipped):
    try:
        yield
    except Exception as error:
        error.add_note(f"after a flip in {flipped}")
        raise


def is_served(original, partition, replica):
    """A replica may fail to answer, but what it does answer must be right."""
    with suppress(*FAILURES):
        original.workload.check(partition, replica)
        return True
    return False


def assert_refused(partition, replica):
    until("it has ended", lambda: partition.exits(replica))
    assert partition.exits(replica) == [1]
    assert "damaged" in partition.log(replica).splitlines()[-1]
    assert partition.set_aside(replica) == []


def assert_rebuilt(original, partition, replica):
    old_id, *allegiance = original.identities[replica]

    def has_new_id():
        # One that is being rebuilt has nothing to say yet.
        if identity(partition, replica)[0] == old_id:
            is_served(original, partition, replica)
        return identity(partition, replica)[0] != old_id

    until("it has a new id", has_new_id)
    partition.until_whole()
    assert identity(partition, replica)[1:] == allegiance
    [kept] = partition.set_aside(replica)
    assert kept.startswith("damaged-") and (partition.data(replica) / kept / "log").exists()
    for i in partition.replicas:
        original.workload.check(partition, i)
        assert i == replica or identity(partition, i) == original.identities[i]


def start_alone(original, partition):
    before, logged = snapshot_of(partition.folder), len(partition.log(0))
    partition.start(0)
    until("it serves or ends", lambda: partition.exits(0) or is_served(original, partition, 0))
    with suppress(*FAILURES):
        assert identity(partition, 0) == original.identities[0]
        original.workload.check(partition, 0)
        return "harmless"
    assert_refused(partition, 0)
    if " serves the " in partition.log(0)[logged:]:
        return "found by a read"
    after = snapshot_of(partition.folder)
    changed = {path.name for path in before | after if before.get(path) != after.get(path)}
    # Every start removes this file, so that the one after a failure verifies everything.
    assert changed <= {"state.checksums"}
    return "found at the start"


def test_a_lone_replica_serves_what_was_written_or_names_the_damage(alone, folder, seed, rounds):
    def trial(folder, random, kind):
        with alone.copy(folder) as partition:
            path = random.choice(files_by_kind(partition.data(0))[kind])
            with noting(flip_anywhere(path, random)):
                return kind, start_alone(alone, partition)

    kinds = list(files_by_kind(alone.folder / "0"))
    outcomes = each(trial, [[it] for it in kinds + ["state.redb"] * 4] * 5 * rounds, folder, seed)
    # Every bit of these counts.
    assert not any(outcomes[kind, "harmless"] for kind in ["N.wal", "synced"])


def test_a_clean_stop_does_not_vouch_for_what_was_flipped_before_it(alone, folder, seed, rounds):
    def trial(folder, random):
        with alone.copy(folder) as partition:
            partition.start(0)
            partition.until_whole()
            with noting(flip_anywhere(partition.data(0) / STATE, random)):
                partition.kill(0, how=ENDINGS["stopped"])
                return start_alone(alone, partition)

    each(trial, [[]] * 10 * rounds, folder, seed)


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_replica_that_was_damaged_while_down_is_rebuilt(originals, ending, folder, seed, rounds):
    original = originals[ending]

    def trial(folder, random, kind, distance_from_primary):
        victim = (original.primary + distance_from_primary) % 3
        with original.copy(folder, supervised=True) as partition:
            data = partition.data(victim)
            if kind == "a row":
                flipped = flip_in(data / STATE, random.choice(original.stored_values), random)
            else:
                flipped = flip_anywhere(random.choice(files_by_kind(data)[kind]), random)
            with noting(flipped):
                partition.start(*partition.replicas)
                serving = until(
                    "it serves",
                    lambda: is_served(original, partition, victim) and identity(partition, victim),
                )
                if not partition.set_aside(victim):
                    assert kind not in ["a row", "N.wal", "synced"]
                    assert serving == original.identities[victim]
                    return kind, "harmless"
                assert_rebuilt(original, partition, victim)
                return kind, "rebuilt"

    kinds = [*files_by_kind(original.folder / "0"), "a row"] * (1 + rounds // 4 * 2)
    each(
        trial,
        [(kind, Random(f"{seed} {n}").randrange(2)) for n, kind in enumerate(kinds)],
        folder,
        seed,
    )


def test_a_running_replica_finds_damage_with_or_without_reads(originals, folder, seed, rounds):
    original = originals["stopped"]

    def trial(folder, random, role, is_read):
        with original.copy(folder, supervised=True) as partition:
            partition.start(*partition.replicas)
            partition.until_whole()
            victim, value = partition.roles()[role], random.choice(original.stored_values)
            with noting(flip_in(partition.data(victim) / STATE, value, random)):

                def has_ended():
                    if is_read:
                        is_served(original, partition, victim)
                    return partition.exits(victim)

                assert until("it has ended", has_ended)[0] == 1
                assert_rebuilt(original, partition, victim)
                return "rebuilt"

    cases = [(role, is_read) for role in [0, 1] for is_read in [False, True]]
    each(trial, cases * (1 + rounds // 5), folder, seed)


def test_no_flip_in_any_file_of_a_running_replica_is_served(originals, folder, seed, rounds):
    original = originals["stopped"]

    def trial(folder, random, role):
        with original.copy(folder, supervised=True) as partition:
            partition.start(*partition.replicas)
            partition.until_whole()
            victim = partition.roles()[role]
            kinds = files_by_kind(partition.data(victim)).values()
            with noting([flip_anywhere(random.choice(paths), random) for paths in kinds]):
                for i in partition.replicas:
                    until("it serves", lambda i=i: is_served(original, partition, i))
                # The log is read only now.
                partition.kill(victim, how=random.choice(list(ENDINGS.values())))
                partition.start(victim)
                assert_rebuilt(original, partition, victim)
                return "rebuilt"

    each(trial, [[0], [1]] * (1 + rounds // 2), folder, seed)


def test_damage_is_not_copied_to_a_replica_that_is_being_rebuilt(folder, seed, rounds):
    # Of three, the one sound replica that is left would be no majority.
    original = Original.make(folder / "original", seed, 5, purged=True)

    def trial(folder, random):
        with original.copy(folder, supervised=True) as partition:
            shutil.rmtree(partition.data(4))
            partition.start(0, 1, 2, 3)
            source, value = partition.primary(), random.choice(original.stored_values)
            with noting(flip_in(partition.data(source) / STATE, value, random)):
                partition.start(4)
                until("the new one serves", lambda: is_served(original, partition, 4))
                until("the source is set aside", lambda: partition.set_aside(source))
                partition.until_whole()
                for i in partition.replicas:
                    original.workload.check(partition, i)
                    assert i == source or partition.set_aside(i) == []
                return "rebuilt"

    each(trial, [[]] * (1 + rounds // 4), folder, seed, at_once=1)


def test_damage_in_the_log_is_not_copied_to_a_replica_that_lags(folder, seed):
    original, random = Original.make(folder / "original", seed, 3), Random(seed)
    workload = original.workload
    with original.copy(folder / "copy", supervised=True) as partition:
        partition.start(*partition.replicas)
        primary, _, laggard = partition.roles()
        partition.kill(laggard)
        # Enough that the first of it is read from the disk.
        for _ in range(28):
            workload.ballast(partition, primary)
        value = workload.steps[-28].rows[DICTIONARY, b"ballast"]
        flip_in(min(partition.data(primary).glob("store/log/*.wal")), value, random)
        partition.start(laggard)
        assert_rebuilt(original, partition, primary)


def test_a_damaged_store_stays_until_the_others_have_a_primary(originals, folder, seed):
    original = originals["killed"]
    with original.copy(folder / "copy") as partition:
        flip_anywhere(partition.data(0) / "store/log/synced", Random(seed))
        before = snapshot_of(partition.data(0))
        partition.start(0, 1)
        assert_refused(partition, 0)
        assert snapshot_of(partition.data(0)) == before
        assert not partition.status(1)["ready"]

        partition.kill(0)
        partition.start(2)
        partition.primary()
        partition.supervised = True
        partition.start(0)
        assert_rebuilt(original, partition, 0)
        assert partition.set_aside(0) == [f"damaged-{original.identities[0][0]}"]
