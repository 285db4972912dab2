import os
import secrets
from contextlib import contextmanager

import pytest

import cluster
import images
import shop_image
from account import Account

NAMESPACES = pytest.StashKey[list]()


@pytest.fixture(scope="session", autouse=True)
def operator_namespace(pytestconfig):
    if "TRESTLE_TEST_KUBECONFIG" not in os.environ:
        pytest.exit("run this suite with: tests/run kubernetes")
    # The tests delete the definitions, and with them every account in the cluster.
    if cluster.has_definition():
        pytest.exit("this cluster already has Trestle; the tests need one that does not")
    # The SDK's HTTP library would prefer these to the CA that it is given, or use a proxy.
    for variable in ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]:
        os.environ.pop(variable, None)
    os.environ["no_proxy"] = "*"

    namespace = cluster.Namespace(cluster.OPERATOR_NAMESPACE)
    pytestconfig.stash[NAMESPACES] = [namespace]
    yield namespace
    cluster.kubectl("delete", "namespace", namespace.name)


@pytest.fixture(scope="module")
def operator():
    cluster.install_chart()
    yield
    cluster.remove_trestle()


@pytest.fixture(scope="session")
def shop():
    """Loads the image. Left to itself its container idles, and the tests run clients in it."""
    images.load(shop_image.NAME, shop_image.contents(), ["sleep", "infinity"])


@pytest.fixture(scope="session")
def new_namespace(pytestconfig):
    @contextmanager
    def new():
        namespace = cluster.Namespace(f"trestle-test-{secrets.token_hex(3)}")
        pytestconfig.stash[NAMESPACES].append(namespace)
        yield namespace
        pytestconfig.stash[NAMESPACES].remove(namespace)
        if cluster.has_definition():
            namespace.kubectl("delete", ",".join(cluster.DEFINITIONS), "--all")
        cluster.kubectl("delete", "namespace", namespace.name, "--wait=false", "--ignore-not-found")

    return new


@pytest.fixture
def namespace(new_namespace):
    with new_namespace() as namespace:
        yield namespace


@pytest.fixture
def orders(namespace, tmp_path):
    """An account that is not yet applied."""
    return Account(namespace, "orders", tmp_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed:
        for namespace in item.config.stash.get(NAMESPACES, []):
            report.sections.append((f"namespace {namespace.name}", namespace.describe()))
    return report
