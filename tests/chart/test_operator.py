"""The operator's process: leadership, probes, logs, and one-namespace mode."""

import base64
import json
import time

import pytest

from dev import until
from operator_process import NAME
from rendering import Refused

TERM_SECONDS = 15


def lease(plane):
    return plane.get("system", "lease", NAME)["spec"]


def stop(operator):
    operator.process.terminate()
    assert operator.process.wait(timeout=10) == 0


def change(plane, name, **spec):
    patch = ["--type=merge", "--patch", json.dumps({"spec": spec}), "-ojson"]
    return json.loads(plane.kubectl("patch", "tableaccount", name, *patch))


@pytest.fixture
def pair(start):
    leader = start("first")
    until("it leads", leader.leads)
    standby = start("second")
    until("the standby is ready", standby.is_ready)
    return leader, standby


def test_only_the_leader_works_and_it_hands_over_when_told_to_stop(plane, pair):
    leader, standby = pair
    plane.add_account("default", "before")
    until("it has a status", lambda: plane.has_status("default", "before"))
    assert leader.is_ready() and standby.metrics() == {"trestle_operator_leader": 0}
    assert lease(plane)["holderIdentity"] == "first"

    stop(leader)
    assert leader.lines()[-1]["message"] == "released the lease"
    until("the standby leads", standby.leads, seconds=TERM_SECONDS / 2)
    assert (lease(plane)["holderIdentity"], lease(plane)["leaseTransitions"]) == ("second", 1)
    plane.add_account("default", "after")
    until("it has a status", lambda: plane.has_status("default", "after"))

    # Each line is an object, and those of a pass name their resource.
    of_passes = [line for line in leader.lines() if line["message"].startswith("applied")]
    assert of_passes and all("before.default" in line["span"]["object.ref"] for line in of_passes)


def test_a_standby_waits_out_the_term_of_a_leader_that_was_killed(pair):
    leader, standby = pair
    leader.process.kill()
    killed = time.monotonic()
    until("the standby leads", standby.leads, seconds=2 * TERM_SECONDS)
    # A leader that was only cut off would have worked on for up to 10 s.
    assert time.monotonic() - killed > 10


def test_a_standby_that_stops_leaves_the_lease_and_a_restarted_leader_resumes(plane, pair, start):
    leader, standby = pair
    stop(standby)
    leader.process.kill()
    leader.process.wait()
    assert lease(plane)["holderIdentity"] == "first"
    until("it leads again", start("first").leads, seconds=TERM_SECONDS / 2)


def test_a_leader_whose_lease_is_taken_stops_and_leaves_it_to_the_taker(plane, start):
    leader = start("first")
    until("it leads", leader.leads)
    taken = json.dumps({"spec": {"holderIdentity": "another"}})
    plane.kubectl("patch", "lease", "-n", "system", NAME, "--type=merge", "--patch", taken)
    assert leader.process.wait(timeout=8) == 1
    assert leader.lines()[-1]["message"] == "stopping, since the lease now belongs to another"
    assert lease(plane)["holderIdentity"] == "another"


def test_a_leader_that_gets_no_answer_stops_before_its_term_ends(plane, pair):
    leader, standby = pair
    with plane.frozen():
        assert leader.process.wait(timeout=TERM_SECONDS - 2) == 1
        assert standby.is_ready() and not standby.leads()
    assert "was not renewed" in leader.lines()[-1]["message"]


def test_an_operator_with_no_right_to_its_lease_is_not_ready_and_says_why(plane, start):
    plane.kubectl("create", "serviceaccount", "-n", "system", "nobody")
    operator = start("first", account="nobody")
    until("it complains", lambda: "is forbidden" in operator.log.read_text())
    assert not operator.is_ready() and not operator.leads()


def test_one_namespace_needs_no_right_in_any_other(plane, start):
    plane.kubectl("create", "namespace", "shop")
    notes = plane.install(
        "tenant", {"watchNamespace": "shop", "serviceBinding": {"enabled": False}}
    )
    assert "kubectl apply --namespace shop" in notes
    plane.add_account("default", "theirs")
    plane.add_account("shop", "ours")

    operator = start("tenant", namespace="tenant")
    until("it has a status", lambda: plane.has_status("shop", "ours"))
    assert plane.get("shop", "statefulset", "ours-p0")
    assert not plane.has_status("default", "theirs")
    assert "forbidden" not in operator.log.read_text()
    for namespace in ["default", "tenant"]:
        with pytest.raises(Refused, match="Forbidden"):
            user = f"--as=system:serviceaccount:tenant:{NAME}"
            plane.kubectl("get", "secret", "any", "-n", namespace, user)


def test_the_series_of_a_resource_end_with_it(plane, start):
    operator = start("first")
    plane.add_account("default", "brief")

    def series():
        return {key: value for key, value in operator.metrics().items() if '"brief"' in key}

    labels = 'namespace="default",kind="TableAccount",name="brief"'
    starting = f'{{{labels},condition="Ready",status="False",reason="Starting"}}'
    until("it is starting", lambda: f"trestle_resource_condition{starting}" in series())
    for certificate, days in {"server": 90, "peer": 90, "server-ca": 3653, "peer-ca": 3653}.items():
        name = "trestle_resource_certificate_expiry_timestamp_seconds"
        expiry = series()[f'{name}{{{labels},certificate="{certificate}"}}']
        assert round((expiry - time.time()) / 86400) == days

    plane.kubectl("delete", "tableaccount", "brief")
    until("they have ended", lambda: not series(), seconds=15)


def test_certificates_are_measured_while_paused_by_an_operator_that_never_saw_it_run(plane, start):
    first = start("first")
    plane.add_account("default", "paused")
    until("it has a status", lambda: plane.has_status("default", "paused"))
    stop(first)
    change(plane, "paused", paused=True)

    second = start("second")
    until("it is paused", lambda: any('reason="Paused"' in it for it in second.metrics()))
    assert sum("certificate_expiry" in series for series in second.metrics()) == 4


def test_the_pod_template_of_an_earlier_version_stays_until_the_spec_asks_for_new_pods(
    plane, start
):
    def stateful_set():
        return plane.get("default", "statefulset", "old-p0")

    def arguments():
        return stateful_set()["spec"]["template"]["spec"]["containers"][0]["args"]

    def after(**spec):
        generation = change(plane, "old", **spec)["metadata"]["generation"]
        observed = f"--for=jsonpath={{.status.observedGeneration}}={generation}"
        plane.kubectl("wait", "tableaccount/old", observed)

    first = start("first")
    plane.add_account("default", "old")
    until("it has a status", lambda: plane.has_status("default", "old"))
    stop(first)

    # Leaves what a version would have left that gave its replicas another argument.
    now, earlier = "--drain-seconds=5", "--drain-seconds=4"
    record = plane.get("default", "secret", "old-p0-template")
    recorded = base64.b64decode(record["data"]["template.json"]).decode().replace(now, earlier)
    record["data"]["template.json"] = base64.b64encode(recorded.encode()).decode()
    for edited in [record, json.loads(json.dumps(stateful_set()).replace(now, earlier))]:
        plane.kubectl("replace", "-f-", stdin=edited)
    template = stateful_set()["spec"]["template"]

    start("second")
    after(service={"type": "NodePort"})
    assert earlier in arguments() and stateful_set()["spec"]["template"] == template
    # As for larger volumes.
    plane.kubectl("delete", "statefulset", "old-p0")
    until("it is made again", stateful_set)
    assert stateful_set()["spec"]["template"] == template

    after(pod={"annotations": {"restarted": "once"}})
    assert now in arguments()


def test_a_pass_that_stops_short_leaves_the_disruption_budget_open(plane, start):
    def allowed():
        budget = plane.get("default", "pdb", "stuck-p0")
        return budget and budget["spec"]["maxUnavailable"]

    def stop_at(reason, **spec):
        change(plane, "stuck", **spec)
        until(f"it is {reason}", lambda: any(is_about(it, reason) for it in operator.metrics()))

    def is_about(series, reason):
        return 'name="stuck"' in series and f'reason="{reason}"' in series

    def close():
        patch = json.dumps({"spec": {"maxUnavailable": 0}})
        plane.kubectl("patch", "pdb", "stuck-p0", "--type=merge", "--patch", patch)

    operator = start("first")
    plane.add_account("default", "stuck")
    until("it has a status", lambda: plane.has_status("default", "stuck"))

    stop_at("SecretMissing", keys={"secretName": "absent"})
    close()
    until("it is open again", lambda: allowed() == 1)
    plane.kubectl("delete", "pdb", "stuck-p0")
    until("it is made again", lambda: allowed() == 1)

    stop_at("Paused", paused=True)
    close()
    until("it is open again", lambda: allowed() == 1)


def test_failed_passes_and_watches_are_counted(plane, start):
    plane.kubectl("create", "namespace", "limited")
    plane.install(
        "limited-system", {"watchNamespace": "limited", "serviceBinding": {"enabled": False}}
    )
    rules = [{"apiGroups": ["trestle.dev"], "resources": ["*"], "verbs": ["list", "watch"]}]
    plane.kubectl("patch", "role", "-n", "limited", NAME, "--patch", json.dumps({"rules": rules}))
    plane.add_account("limited", "orders")
    operator = start("limited", namespace="limited-system")
    for errors in ["pass_errors", "watch_errors"]:
        series = f'trestle_operator_{errors}_total{{kind="TableAccount"}}'
        until(f"there are {errors}", lambda series=series: operator.metrics().get(series))
    assert operator.metrics()['trestle_operator_pass_errors_total{kind="ReliableService"}'] == 0
