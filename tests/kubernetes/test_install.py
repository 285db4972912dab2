"""The chart, and the two ways to install the definitions."""

import json
import shutil

import pytest

import cluster
from cluster import DEFINITIONS, Refused, kubectl


@pytest.fixture(autouse=True)
def clean_cluster():
    yield
    cluster.remove_trestle()


def definitions():
    return json.loads(kubectl("get", "crd", *DEFINITIONS, "-ojson"))["items"]


def specs():
    return [definition["spec"] for definition in definitions()]


def operator_may(verb, resource, *options):
    user = f"system:serviceaccount:{cluster.OPERATOR_NAMESPACE}:{cluster.OPERATOR}"
    try:
        return kubectl("auth", "can-i", verb, resource, *options, "--as", user).strip() == "yes"
    except Refused as refusal:
        assert str(refusal).strip() == "no"
        return False


def test_kubectl_installs_the_definition_and_the_chart_leaves_it_alone():
    cluster.apply_definitions()
    applied = definitions()
    cluster.install_chart()
    assert definitions() == applied


def test_the_chart_installs_the_same_definition_upgrades_it_and_never_deletes_it(tmp_path):
    earlier_chart = shutil.copytree(cluster.CHART, tmp_path / "trestle")
    for file in (earlier_chart / "definitions").iterdir():
        file.write_text(file.read_text().replace("name: Primary", "name: Earlier"))
    cluster.install_chart(chart=earlier_chart)
    earlier = specs()

    cluster.install_chart()
    installed = specs()
    assert not any(spec in earlier for spec in installed)

    cluster.uninstall_chart()
    assert specs() == installed

    cluster.apply_definitions()
    assert specs() == installed


def test_the_chart_can_leave_the_definition_out_and_grants_little():
    cluster.install_chart("--set", "crds.install=false")
    assert not cluster.has_definition()

    cluster.apply_definitions()
    assert operator_may("get", "secrets")
    assert operator_may("create", "pods", "--subresource=eviction")
    for verb, resource in [
        ("list", "secrets"),
        ("delete", "services"),
        ("create", "persistentvolumeclaims"),
        ("create", "pods"),
        *(("patch", definition) for definition in DEFINITIONS),
    ]:
        assert not operator_may(verb, resource), (verb, resource)
