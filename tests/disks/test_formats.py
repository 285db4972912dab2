"""Every format that was ever written still opens. make_formats.py makes the folders."""

import json
import shutil

import pytest

import samples
from flips import ENDINGS, identity
from make_formats import FORMATS, format_of
from partition import Partition


@pytest.mark.parametrize("archive", sorted(FORMATS.iterdir()), ids=lambda path: path.name)
def test_a_kept_folder_opens_with_everything_in_it(tmp_path, archive):
    shutil.unpack_archive(archive, tmp_path)
    facts = json.loads((tmp_path / "facts.json").read_text())
    with Partition(tmp_path, replicas=1) as partition:
        partition.start(0)
        partition.until_answering(0)
        assert identity(partition, 0) == facts["identity"]
        samples.check(partition, facts["samples"])
        partition.stop(0)


def test_folders_of_the_present_format_are_kept(tmp_path):
    with Partition(tmp_path, replicas=1) as partition:
        partition.start_new()
    for ending in ENDINGS:
        assert (FORMATS / f"{format_of(partition.data(0))}-{ending}.tar.xz").exists()
