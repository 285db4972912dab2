"""A FUSE file system in memory that writes each change and each sync to a journal.

    recorder.py MOUNT JOURNAL [FOLDER]

It starts with what FOLDER holds, all of it synced, and ends when its standard input does.
"""

import errno
import json
import os
import pickle
import re
import stat
import subprocess
import sys
import threading
import time
from dataclasses import dataclass
from pathlib import Path

import mfusepy

from disk import ROOT, Allocate, Operation, Relink, Resize, Sync, Write

# Long enough for an answer that does not wait for its sync to overtake it.
SYNC_SECONDS = 0.004
SIZE_MIB = 1 << 16


@dataclass
class Faults:
    #: Syncs of the paths that match this fail, but for the first few that are `spared`.
    failing: str | None = None
    spared: int = 0
    #: What it says is free. No write fails for it.
    free_mib: int = SIZE_MIB

    def fails_sync(self, path):
        if not (self.failing and re.search(self.failing, path)):
            return False
        self.spared -= 1
        return self.spared < 0


def failure(code):
    return OSError(code, os.strerror(code))


class Recorder(mfusepy.Operations):
    """A handle is its node's number."""

    use_ns = flag_nopath = flag_nullpath_ok = True

    def __init__(self, journal):
        self.journal, self.in_order = journal, threading.RLock()
        self.contents, self.paths = [{}], [""]
        self.faults = Faults()

    def record(self, node, change):
        with self.in_order:
            if not isinstance(change, Allocate | Sync):
                change.apply(self.contents[node])
            pickle.dump(Operation(time.monotonic(), node, self.paths[node], change), self.journal)

    def load(self, folder, node=ROOT):
        for path in sorted(folder.iterdir()):
            child = self.allocate(f"{self.paths[node]}/{path.name}", path.is_dir())
            if path.is_dir():
                self.load(path, child)
            else:
                self.record(child, Write(0, path.read_bytes()))
                self.record(child, Sync())
        self.record(node, Sync())

    def find(self, path):
        node = ROOT
        for name in filter(None, path.split("/")):
            node = self.contents[node].get(name)
            if node is None:
                raise failure(errno.ENOENT)
        return node

    def place(self, path):
        folder, name = os.path.split(path)
        return self.find(folder), name

    def allocate(self, path, is_folder):
        with self.in_order:
            (folder, name), node = self.place(path), len(self.contents)
            self.contents.append({} if is_folder else bytearray())
            self.paths.append(path)
            self.record(node, Allocate(is_folder))
            self.record(folder, Relink({name: node}))
        return node

    def getattr(self, path, fh=None):
        content = self.contents[self.find(path) if path else fh]
        kind = stat.S_IFDIR if isinstance(content, dict) else stat.S_IFREG
        size = {"st_size": len(content), "st_blocks": -(-len(content) // 512)}
        return {"st_mode": kind | 0o700, "st_nlink": 1, "st_uid": os.getuid(), **size}

    def statfs(self, path):
        free = dict.fromkeys(["f_bfree", "f_bavail"], self.faults.free_mib)
        return {"f_bsize": 1 << 20, "f_frsize": 1 << 20, "f_blocks": SIZE_MIB, **free}

    def opendir(self, path):
        return self.find(path)

    def readdir(self, path, fh):
        return [".", "..", *self.contents[fh]]

    def mkdir(self, path, mode):
        self.allocate(path, is_folder=True)

    def create(self, path, mode, flags=None):
        return self.allocate(path, is_folder=False)

    def open(self, path, flags):
        if flags & os.O_TRUNC:
            self.truncate(path, 0)
        return self.find(path)

    def read(self, path, size, offset, fh):
        return bytes(self.contents[fh][offset : offset + size])

    def write(self, path, data, offset, fh):
        self.record(fh, Write(offset, data))
        return len(data)

    def truncate(self, path, length, fh=None):
        self.record(self.find(path) if path else fh, Resize(length))

    def unlink(self, path):
        folder, name = self.place(path)
        self.record(folder, Relink({name: None}))

    def rmdir(self, path):
        if self.contents[self.find(path)]:
            raise failure(errno.ENOTEMPTY)
        self.unlink(path)

    def rename(self, old, new):
        (folder, old_name), (new_folder, name) = self.place(old), self.place(new)
        if folder != new_folder:
            raise failure(errno.EXDEV)
        node = self.find(old)
        self.record(folder, Relink({old_name: None, name: node}))
        self.paths[node] = new

    def fsync(self, path, datasync, fh):
        # The kernel lets nothing change this node meanwhile.
        time.sleep(SYNC_SECONDS)
        failed = self.faults.fails_sync(self.paths[fh])
        self.record(fh, Sync(failed))
        if failed:
            raise failure(errno.EIO)

    fsyncdir = fsync

    def setxattr(self, path, name, value, options, position=0):
        """How a test changes the faults."""
        if name != "user.faults":
            raise failure(errno.ENOTSUP)
        self.faults = Faults(**json.loads(value))


class Mount(mfusepy.FUSE):
    def truncate_fuse_3(self, path, length, file):
        """The binding's own drops the handle, which is all that names an open file."""
        return self.ftruncate(path, length, file)


def unmount_when_told(mount):
    sys.stdin.read()
    subprocess.run(["umount", "--lazy", mount], check=True)


def main(mount, journal, folder=None):
    with open(journal, "wb") as file:
        recorder = Recorder(file)
        if folder:
            recorder.load(Path(folder))
        threading.Thread(target=unmount_when_told, args=[mount], daemon=True).start()
        Mount(recorder, mount, foreground=True, hard_remove=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
