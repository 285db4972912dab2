"""File systems for data folders, each under a folder of the test's and for the time of a block."""

import json
import os
import pickle
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from dev import until


@contextmanager
def tmpfs(folder, mib):
    folder.mkdir(parents=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={mib}m", "tmpfs", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


class Recording:
    """The file system of recorder.py at `mount`. Afterwards `operations` has all that it saw."""

    def __init__(self, folder, starting_with=None):
        self.mount, self.journal = folder / "mount", folder / "journal"
        self.command = [sys.executable, Path(__file__).with_name("recorder.py")]
        self.command += [self.mount, self.journal, *filter(None, [starting_with])]

    def __enter__(self):
        self.mount.mkdir(parents=True)
        env = {**os.environ, "FUSE_LIBRARY_NAME": "fuse3"}
        self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, env=env)
        until("it is mounted", lambda: self.mount.is_mount() or self.process.poll() is not None)
        assert self.mount.is_mount()
        return self

    def __exit__(self, *_):
        self.process.communicate(timeout=60)
        self.operations = []
        with self.journal.open("rb") as journal:
            while journal.peek(1):
                self.operations.append(pickle.load(journal))
        self.journal.unlink()

    @contextmanager
    def faults(self, **faults):
        """Takes the fields of the recorder's `Faults`."""
        os.setxattr(self.mount, "user.faults", json.dumps(faults).encode())
        try:
            yield
        finally:
            os.setxattr(self.mount, "user.faults", b"{}")
