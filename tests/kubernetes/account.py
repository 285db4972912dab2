"""A TableAccount, as its administrator and its applications see it."""

import http.client
import json
import socket
import ssl
import time

from azure.data.tables import TableServiceClient

from cluster import eventually


def manifest(name, kind="TableAccount", **spec):
    metadata = {"name": name}
    return {
        "apiVersion": "trestle.dev/v1",
        "kind": kind,
        "metadata": metadata,
        "spec": spec,
    }


class Account:
    kind = "TableAccount"
    volume = "data"

    def __init__(self, namespace, name, folder):
        self.namespace = namespace
        self.name = name
        self.folder = folder
        self.selector = f"--selector=trestle.dev/name={name}"

    def apply(self, **spec):
        self.namespace.apply(manifest(self.name, self.kind, **spec))
        return self

    def change(self, **spec):
        self.namespace.patch(self.kind, self.name, {"spec": spec})

    def delete(self, *options):
        self.namespace.kubectl("delete", self.kind, self.name, *options)

    def poke(self):
        """Starts a pass now, where the operator's timer would start one within 30 s."""
        self.namespace.kubectl("annotate", "--overwrite", self.kind, self.name, f"at={time.time()}")

    def status(self):
        """Empty until the operator has seen the current spec."""
        account = self.namespace.get(self.kind, self.name)
        status = account.get("status", {})
        return (
            status if status.get("observedGeneration") == account["metadata"]["generation"] else {}
        )

    def condition(self, kind):
        return next((c for c in self.status().get("conditions", []) if c["type"] == kind), {})

    def wait_for(self, reason, kind="Ready", seconds=60):
        """Gives the condition once it has that reason."""
        deadline = time.monotonic() + seconds
        while (condition := self.condition(kind)).get("reason") != reason:
            assert time.monotonic() < deadline, f"not {reason} after {seconds} s: {condition}"
            time.sleep(0.25)
        return condition

    def raised(self):
        return self.namespace.list("events", f"--field-selector=involvedObject.name={self.name}")

    def events(self):
        return {(event["type"], event["reason"]) for event in self.raised()}

    def times_raised(self, reason):
        """A repeat is no new event, but a higher count in the earlier one."""
        events = [event for event in self.raised() if event["reason"] == reason]
        return sum(event.get("series", {}).get("count", 1) for event in events)

    def pods(self):
        return {pod["metadata"]["name"]: pod for pod in self.namespace.list("pods", self.selector)}

    def claim(self, pod):
        return f"pvc/{self.volume}-{pod}"

    def processes(self):
        """Stays the same for as long as no pod is replaced and no container restarts."""
        return {name: replica_container(pod)["containerID"] for name, pod in self.pods().items()}

    def uids(self):
        return {name: pod["metadata"]["uid"] for name, pod in self.pods().items()}

    def steps(self):
        """The operator's hand-overs and replacements, in order, each with the pod that it left."""
        return [
            (event["reason"], event["related"]["name"])
            for event in sorted(self.raised(), key=lambda event: event["eventTime"] or "")
            if event["reason"] in {"HandingOver", "MovingPrimary", "ReplacingPod"}
            for _ in range(event.get("series", {}).get("count", 1))
        ]

    def refresh_secrets(self):
        """A change to a pod makes its kubelet refresh its Secrets now, and not within a minute."""
        self.namespace.kubectl(
            "annotate", "--overwrite", "pods", self.selector, f"at={time.time()}"
        )

    def end_stage(self, secret):
        """Cuts short the two minutes for which a stage of a change of CA lasts."""
        before = self.namespace.secret(f"{self.name}-{secret}")
        long_ago = "trestle.dev/changing-since=2020-01-01T00:00:00Z"
        self.namespace.kubectl("annotate", "--overwrite", f"secret/{self.name}-{secret}", long_ago)
        self.poke()
        eventually(lambda: self.namespace.secret(f"{self.name}-{secret}") != before)
        self.refresh_secrets()

    def peer_dialler(self, leaf=None):
        """Gives the pods, and a function that connects to one. Both cost calls of kubectl."""
        files, pods = self.files("peer-tls"), self.pods()
        context = ssl.create_default_context(cafile=files / "ca.crt")
        context.load_cert_chain(*(leaf or (files / "tls.crt", files / "tls.key")))

        def dial(pod):
            plain = socket.create_connection((pods[pod]["status"]["podIP"], 7002), 10)
            return context.wrap_socket(plain, server_hostname="trestle-peer")

        return pods, dial

    def all_present_the_peer_certificate(self):
        current = self.namespace.secret(f"{self.name}-peer-tls")["tls.crt"]
        pods, dial = self.peer_dialler()

        def presented_by(pod):
            with dial(pod) as connection:
                return connection.getpeercert(binary_form=True)

        return set(map(presented_by, pods)) == {ssl.PEM_cert_to_DER_cert(current)}

    def call_peer_port(self, pod, path, body=None):
        _, dial = self.peer_dialler()
        return call(dial(pod), path, body)

    def replicas(self, leaf=None):
        """What each says of itself, by pod."""
        pods, dial = self.peer_dialler(leaf)
        return {pod: call(dial(pod), "/v1/replica") for pod in pods}

    def replica(self, pod):
        """What the replica says of itself."""
        return self.call_peer_port(pod, "/v1/replica")

    def is_whole(self):
        """By the replicas' own word, so that it needs no operator."""
        try:
            replicas = self.replicas().values()
        except (OSError, KeyError):
            return False
        ids = sorted(replica["id"] for replica in replicas)
        return len(ids) >= 3 and all(
            replica["ready"] and [sorted(quorum) for quorum in replica["quorums"]] == [ids]
            for replica in replicas
        )

    def answers(self, key):
        """Each replica's HTTP status for a request with that key."""
        context = ssl.create_default_context(cadata=self.connection()["ca.crt"])

        def ask(pod):
            address = (pod["status"]["podIP"], 10002)
            connection = http.client.HTTPConnection(*address)
            plain = socket.create_connection(address, 10)
            with context.wrap_socket(plain, server_hostname="localhost") as connection.sock:
                connection.request("GET", "/v1/replica", headers={"Authorization": f"Bearer {key}"})
                return connection.getresponse().status

        return {ask(pod) for pod in self.pods().values()}

    def is_served_as(self, address, name):
        """Verifies as strictly as Python 3.13 does by default."""
        context = ssl.create_default_context(cadata=self.connection()["ca.crt"])
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        try:
            with context.wrap_socket(socket.create_connection(address, 5), server_hostname=name):
                return True
        except ssl.SSLCertVerificationError:
            return False

    def all_serve_as(self, name):
        addresses = [(pod["status"]["podIP"], 10002) for pod in self.pods().values()]
        return all(self.is_served_as(address, name) for address in addresses)

    def primary(self):
        """Asks the replicas, since the status can be 30 s behind an election."""

        def find():
            return next((p for p, it in self.replicas().items() if it["role"] == "primary"), None)

        return eventually(find)

    def replace_pods(self, *names):
        """Deletes the pods together, and waits until their successors have made it Ready."""
        self.namespace.kubectl("delete", "pod", *names)
        eventually(lambda: all(is_ready(self.pods().get(name)) for name in names), seconds=90)
        self.wait_for("Ready")

    def connection(self):
        return self.namespace.secret(f"{self.name}-connection")

    def files(self, secret):
        """A Secret as a folder, as a pod would mount it."""
        folder = self.folder / secret
        folder.mkdir(exist_ok=True)
        for key, value in self.namespace.secret(f"{self.name}-{secret}").items():
            (folder / key).write_text(value)
        return folder

    def client(self, **options):
        """Given the Secret's connection string and CA, and otherwise on its default settings."""
        files = self.files("connection")
        return TableServiceClient.from_connection_string(
            (files / "connectionString").read_text(),
            connection_verify=str(files / "ca.crt"),
            **options,
        )


def call(peer_socket, path, body=None):
    connection = http.client.HTTPConnection("trestle-peer")
    with peer_socket as connection.sock:
        headers = {"Content-Type": "application/json"}
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        assert response.status == 200, response.read()
        return json.load(response)


def replica_container(pod):
    return (pod["status"].get("initContainerStatuses") or pod["status"]["containerStatuses"])[0]


def is_ready(pod):
    conditions = pod["status"].get("conditions", []) if pod else []
    return any(c["type"] == "Ready" and c["status"] == "True" for c in conditions)
