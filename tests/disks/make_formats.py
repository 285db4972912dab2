"""Writes the program's present format to formats/, in place of any folders of the same number.

    PYTHONPATH=tests:tests/collections tests/python tests/disks/make_formats.py

Those of a format that was ever released must not be made again.
"""

import json
import re
import tarfile
import tempfile
from pathlib import Path

import samples
from flips import ENDINGS, identity
from partition import Partition

FORMATS = Path(__file__).with_name("formats")


def format_of(data):
    return int(re.search(r'"format": *(\d+)', (data / "store/identity.json").read_text())[1])


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def make(ending, folder):
    with Partition(folder, replicas=1) as partition:
        partition.start_new()
        facts = {"identity": identity(partition, 0), "samples": samples.write(partition)}
        partition.kill(0, how=ENDINGS[ending])
    (folder / "facts.json").write_text(json.dumps(facts))

    is_flushed = b"empty key" in (partition.data(0) / "store/state.redb").read_bytes()
    assert is_flushed == (ending == "stopped"), "a flush came before the kill; run this again"
    path = FORMATS / f"{format_of(partition.data(0))}-{ending}.tar.xz"
    with tarfile.open(path, "w:xz") as archive:
        for name in ["0", "facts.json"]:
            archive.add(folder / name, name, filter=anonymous)
    print(f"{path.name}: {path.stat().st_size} bytes")


if __name__ == "__main__":
    for ending in ENDINGS:
        with tempfile.TemporaryDirectory() as folder:
            make(ending, Path(folder))
