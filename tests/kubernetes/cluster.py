"""kubectl and helm, pointed at the test cluster and never at the user's current context."""

import base64
import json
import os
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
CHART = ROOT / "charts/trestle"
DEFINITIONS = ["tableaccounts.trestle.dev", "reliableservices.trestle.dev"]
OPERATOR_NAMESPACE = "trestle-test-system"
RELEASE = "trestle-test"
OPERATOR = f"{RELEASE}-operator"


class Refused(Exception):
    """A command failed; the message is what it said."""


def run(program, *arguments, manifest=None):
    command = [program, "--kubeconfig", os.environ["TRESTLE_TEST_KUBECONFIG"], *arguments]
    stdin = None if manifest is None else json.dumps(manifest)
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, cwd=ROOT)
    if done.returncode:
        raise Refused(done.stderr or done.stdout)
    return done.stdout


def kubectl(*arguments, manifest=None):
    return run("kubectl", *arguments, manifest=manifest)


def helm(*arguments):
    return run("helm", "--namespace", OPERATOR_NAMESPACE, *arguments)


def install_chart(*options, chart=CHART):
    repository, tag = os.environ["TRESTLE_TEST_IMAGE"].rsplit(":", 1)
    image = ["--set", f"image.repository={repository}", "--set-string", f"image.tag={tag}"]
    helm("upgrade", "--install", RELEASE, chart, "--wait", *image, *options)


def uninstall_chart():
    helm("uninstall", RELEASE, "--ignore-not-found", "--wait")
    # The leader may lose its rights before it can release this, and the next would wait for it.
    kubectl("delete", "lease", OPERATOR, "--namespace", OPERATOR_NAMESPACE, "--ignore-not-found")


@contextmanager
def operator_stopped():
    deployment = ["--namespace", OPERATOR_NAMESPACE, f"deployment/{OPERATOR}"]
    replicas = kubectl("get", *deployment, "-ojsonpath={.spec.replicas}")
    kubectl("scale", *deployment, "--replicas=0")
    try:
        eventually(lambda: not kubectl("get", "pods", "--namespace", OPERATOR_NAMESPACE, "-oname"))
        yield
    finally:
        kubectl("scale", *deployment, f"--replicas={replicas}")


def kill_operator():
    """Gives the leader no chance to end its pass. Its container is then started again."""
    namespace = ["--namespace", OPERATOR_NAMESPACE]
    leader = kubectl("get", *namespace, "lease", OPERATOR, "-ojsonpath={.spec.holderIdentity}")
    pod = json.loads(kubectl("get", *namespace, "pod", leader, "-ojson"))
    [container] = pod["status"]["containerStatuses"]
    lab("kill", pod["spec"]["nodeName"], container["containerID"].removeprefix("containerd://"))
    ending = "--for=jsonpath={.status.containerStatuses[0].lastState.terminated.exitCode}=137"
    kubectl("wait", *namespace, "pod", leader, ending, "--timeout=60s")


def lab(*arguments):
    subprocess.run([ROOT / "tests/kube-lab", *arguments], check=True)


def has_definition():
    return bool(kubectl("get", "crd", *DEFINITIONS, "--ignore-not-found", "-o", "name"))


def apply_definitions():
    kubectl("apply", "-f", "crds/")
    kubectl("wait", "--for=condition=Established", "crd", *DEFINITIONS)


def remove_trestle():
    uninstall_chart()
    kubectl("delete", "crd", *DEFINITIONS, "--ignore-not-found")


def eventually(check, seconds=60):
    """Gives the first true result of `check`."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.25)
    return result


def requests_served(verb, resources):
    """By the API server's own count, which includes writes that change nothing."""
    series = rf'^apiserver_request_total{{.*,resource="(?:{resources})",.*verb="{verb}".*}} (\d+)$'
    return sum(map(int, re.findall(series, kubectl("get", "--raw", "/metrics"), re.MULTILINE)))


class Namespace:
    """Admits only pods that meet the restricted Pod Security level."""

    def __init__(self, name):
        self.name = name
        metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}}
        manifest = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
        kubectl("create", "-f", "-", manifest=manifest)

    def kubectl(self, *arguments, manifest=None):
        return kubectl("--namespace", self.name, *arguments, manifest=manifest)

    def apply(self, manifest, *options):
        return json.loads(self.kubectl("apply", "-f-", "-ojson", *options, manifest=manifest))

    def get(self, kind, name):
        return json.loads(self.kubectl("get", kind, name, "--ignore-not-found", "-ojson") or "null")

    def list(self, kinds, *options):
        return json.loads(self.kubectl("get", kinds, "-ojson", *options))["items"]

    def patch(self, kind, name, patch):
        self.kubectl("patch", kind, name, "--type=merge", "--patch", json.dumps(patch))

    def secret(self, name):
        entries = self.get("secret", name)["data"].items()
        return {key: base64.b64decode(value).decode() for key, value in entries}

    def may_evict(self, pod):
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
        path = f"/api/v1/namespaces/{self.name}/pods/{pod}/eviction?dryRun=All"
        try:
            return bool(kubectl("create", "--raw", path, "-f-", manifest=eviction))
        except Refused as refusal:
            assert "disruption budget" in str(refusal)
            return False

    def describe(self, lines=80):
        """What a person would look at after a failure."""
        sections = [self.kubectl("get", "pods,events", "-owide")]
        for pod in self.list("pods"):
            name = pod["metadata"]["name"]
            try:
                logs = self.kubectl("logs", name, "--all-containers", f"--tail={lines}")
                sections.append(f"--- {name}\n{logs}")
            except Refused as refusal:
                sections.append(f"--- {name}: {refusal}")
        return "\n".join(sections)
