"""TRESTLE_TEST_SEED repeats a run's choices, though not its timing."""

import os
import secrets
import shutil

import pytest

pytest.register_assert_rewrite("partition", "samples", "story", "v1", "wire")

from mounts import tmpfs  # noqa: E402

SEED = os.environ.get("TRESTLE_TEST_SEED") or secrets.token_hex(4)


def pytest_report_header():
    return f"TRESTLE_TEST_SEED={SEED}"


@pytest.fixture(scope="session")
def seed():
    return SEED


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    """A folder in memory, since much is written and none of it needs a real disk."""
    with tmpfs(tmp_path_factory.mktemp("disks") / "scratch", 4096) as folder:
        yield folder


@pytest.fixture
def folder(scratch):
    (folder := scratch / secrets.token_hex(4)).mkdir()
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(
    params=[1, pytest.param(20, marks=[pytest.mark.long, pytest.mark.timeout(3600)])],
    ids=["short", "long"],
)
def rounds(request):
    """By how much a test multiplies its number of images or of flips."""
    return request.param
