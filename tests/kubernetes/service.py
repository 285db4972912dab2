"""A ReliableService, as its administrator and its callers see it."""

import json
import ssl
from urllib.request import Request, urlopen

import shop_image
from account import Account


def web(behaviour, version="1", **container):
    """The pod template of shop/web.py."""
    container = {
        "name": "web",
        "image": shop_image.NAME,
        "command": [str(shop_image.PYTHON), "/shop/web.py", behaviour, version],
        "env": [
            {"name": "STORAGE", "value": "$(TRESTLE_CONNECTION_STRING)"},
            {"name": "NODE_EXTRA_CA_CERTS", "value": "$(TRESTLE_CA_FILE)"},
        ],
        # The replica has a port of this name too, and a TableAccount a volume named "data".
        "ports": [{"name": "client", "containerPort": 8080}],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        "readinessProbe": {
            "httpGet": {"path": "/healthz", "port": 8080},
            "periodSeconds": 1,
            "timeoutSeconds": 2,
        },
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
        **container,
    }
    security = {
        "runAsNonRoot": True,
        "runAsUser": 1000,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    volumes = [{"name": "data", "emptyDir": {}}]
    return {"spec": {"containers": [container], "volumes": volumes, "securityContext": security}}


class Service(Account):
    kind = "ReliableService"
    volume = "trestle-data"

    def url(self, suffix=""):
        return f"http://{self.name}{suffix}.{self.namespace.name}.svc.cluster.local:8080"

    def ask(self, suffix=""):
        """The answer from behind the Service `NAME<suffix>`, or an empty one."""
        try:
            with urlopen(self.url(suffix), timeout=2) as response:
                return json.load(response)
        except OSError:
            return {}

    def tell(self, pod, path):
        address = self.pods()[pod]["status"]["podIP"]
        urlopen(f"http://{address}:8080{path}", data=b"", timeout=10).close()

    def store_caller(self):
        """Gives a function that asks whichever replica is behind `NAME-store`, with no retry."""
        connection = self.connection()
        context = ssl.create_default_context(cadata=connection["ca.crt"])
        headers = {"Authorization": f"Bearer {connection['accountKey']}"}

        def call(path):
            request = Request(connection["endpoint"] + path, headers=headers)
            with urlopen(request, context=context, timeout=10) as response:
                return json.load(response)

        return call

    def term(self):
        return self.replica(self.primary())["term"]
