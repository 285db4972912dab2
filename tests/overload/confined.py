"""Three replicas with 512 MiB each, and what must hold of them after any load."""

import os
import ssl
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dev import ACCOUNT, KEY, TRESTLE, Dev, free_ports, until
from sdk.serve import make_certificate

CAP_MIB = 512


@contextmanager
def cgroup():
    """A file that takes the id of a process, and then caps its memory. Needs root and cgroup v1."""
    try:
        lines = (line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines())
        [own] = [path for _, controllers, path in lines if controllers == "memory"]
        group = Path(tempfile.mkdtemp(prefix="trestle-test.", dir=f"/sys/fs/cgroup/memory{own}"))
    except (OSError, ValueError):
        yield os.devnull
        return
    try:
        (group / "memory.limit_in_bytes").write_text(str(CAP_MIB << 20))
        yield group / "cgroup.procs"
    finally:
        group.rmdir()


def make_identity(folder, name):
    """`tls.crt` and `tls.key` for `name`, from a new `ca.crt`."""
    folder.mkdir()
    ca = folder / "ca"
    make_certificate(ca, "basicConstraints=critical,CA:TRUE", "keyUsage=critical,keyCertSign")
    extensions = [f"subjectAltName=DNS:{name}", "extendedKeyUsage=serverAuth,clientAuth"]
    make_certificate(folder / "tls", *extensions, issuer=ca)
    return folder


class Capped(Dev):
    """As in a pod: each has a plain client port, one with TLS, and mutual TLS between peers."""

    def __init__(self, folder, *options, open_files=None):
        self.folder, self.options, self.open_files = folder, options, open_files
        self.replicas, self.processes = range(3), []
        self.port = free_ports(12)
        self.tls_port, self.peer_port, self.probe_port = (self.port + i for i in (3, 6, 9))
        self.tls = make_identity(folder / "tls", "localhost")
        self.peer_tls = make_identity(folder / "peer-tls", "trestle-peer")
        (folder / "key").write_text(KEY)

    def __enter__(self):
        peers = [f"--peers={','.join(f'127.0.0.1:{self.peer_port + i}' for i in self.replicas)}"]
        peers += [f"--peer-tls-dir={self.peer_tls}"]
        with ExitStack() as stack:
            for i in self.replicas:
                command = [*self.confined(stack.enter_context(cgroup())), *self.serve(i), *peers]
                self.processes.append(stack.enter_context(subprocess.Popen(command)))
                stack.callback(self.processes[-1].kill)
            until("they listen", lambda: all(map(self.status, self.replicas)))
            subprocess.run([TRESTLE, "found", *peers], check=True, capture_output=True)
            self.until_whole()
            self.stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self.stack.close()

    def confined(self, members):
        # Most systems start a process with 1,024 files, and let it ask for more.
        limit = f"ulimit -n {self.open_files}" if self.open_files else "ulimit -Sn 1024"
        return ["sh", "-c", f'{limit} && echo $$ >"$0" && exec "$@"', members]

    def serve(self, i):
        command = [TRESTLE, "serve", f"--ordinal={i}", f"--data-dir={self.folder / str(i)}"]
        command += [f"--local-port={self.port + i}", f"--listen=127.0.0.1:{self.tls_port + i}"]
        command += [f"--peer-listen=127.0.0.1:{self.peer_port + i}", f"--tls-dir={self.tls}"]
        command += [f"--probe-listen=127.0.0.1:{self.probe_port + i}"]
        command += [f"--account-name={ACCOUNT}", f"--account-key-file={self.folder / 'key'}"]
        return [*command, f"--memory-limit={CAP_MIB << 20}", *self.options]

    def pid(self, replica):
        return self.processes[replica].pid

    def trust(self):
        return ssl.create_default_context(cafile=self.tls / "ca.crt")

    def terms(self):
        return [self.status(i)["term"] for i in self.replicas]

    def memory_mib(self, replica, field="VmHWM"):
        """The peak of its resident size, or another field of its status."""
        status = Path(f"/proc/{self.pid(replica)}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) >> 10

    def forget_peaks(self):
        for replica in self.replicas:
            Path(f"/proc/{self.pid(replica)}/clear_refs").write_text("5")

    @contextmanager
    def unharmed(self):
        terms = self.terms()
        self.forget_peaks()
        yield
        assert [process.poll() for process in self.processes] == [None] * 3
        peaks = [self.memory_mib(i) for i in self.roles()]
        print(f"peak MiB, the primary's first: {peaks}")
        assert max(peaks) < CAP_MIB
        assert self.terms() == terms
