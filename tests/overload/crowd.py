"""Thousands of connections from one thread, on plain sockets, which send what they are told to."""

import json
import selectors
import socket
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

from azure.core.credentials import AzureNamedKeyCredential
from azure.data.tables import generate_table_sas

from dev import ACCOUNT, KEY, until
from wire import PATIENCE_SECONDS, Refusal

BEARER = {"Authorization": f"Bearer {KEY}"}
JSON = {"Content-Type": "application/json", "Accept": "application/json;odata=nometadata"}


def sas(permission="raud"):
    credential = AzureNamedKeyCredential(ACCOUNT, KEY)
    return generate_table_sas(credential, "Orders", permission=permission, expiry="2100-01-01")


def head(method, target, length=0, headers=BEARER):
    lines = [f"{method} {target} HTTP/1.1", "Host: localhost", f"Content-Length: {length}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    return "\r\n".join([*lines, "", ""]).encode()


def request(method, target, body=b"", headers=BEARER):
    """In parts, so that many requests can share one body."""
    return [head(method, target, len(body), headers), body]


def retried(call, *arguments):
    """Repeats a call for as long as the replica is overloaded."""

    def answered():
        try:
            return [call(*arguments)]
        except Refusal as refusal:
            assert refusal.code == "Overloaded"

    return until("the replica has room", answered)[0]


@dataclass
class Answer:
    status: int
    headers: dict
    body: bytes
    seconds: float

    @property
    def outcome(self):
        """The status, with the code of an error. None may cut the SDKs' back-off short."""
        if self.status < 400 or not self.body:
            return str(self.status)
        assert "retry-after" not in self.headers
        return (
            f"{self.status} {self.headers.get('x-ms-error-code') or json.loads(self.body)['code']}"
        )


class Caller:
    """One connection. It has sent all of its requests before it needs an answer to any."""

    def __init__(self, port, receive_bytes=None):
        self.socket = socket.socket()
        if receive_bytes:
            self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, receive_bytes)
        self.socket.settimeout(PATIENCE_SECONDS)
        self.socket.connect(("127.0.0.1", port))
        self.socket.setblocking(False)
        self.unsent, self.received, self.answers, self.expected = [], bytearray(), [], 0
        self.is_closed = False

    def ask(self, *requests):
        self.unsent += [memoryview(part) for parts in requests for part in parts if part]
        self.expected += len(requests)
        self.began = time.monotonic()
        return self

    def send(self):
        """As much as the kernel takes."""
        try:
            while self.unsent:
                self.unsent[0] = self.unsent[0][self.socket.send(self.unsent[0]) :]
                if not self.unsent[0]:
                    del self.unsent[0]
        except BlockingIOError:
            pass
        except OSError:
            self.unsent.clear()
        return self

    def receive(self):
        try:
            data = self.socket.recv(1 << 18)
        except BlockingIOError:
            return
        except OSError:
            data = b""
        self.is_closed = not data
        self.received += data
        while (end := self.received.find(b"\r\n\r\n")) >= 0:
            first, *lines = self.received[:end].decode().split("\r\n")
            headers = dict(line.split(": ", 1) for line in lines)
            whole = end + 4 + int(headers.get("content-length", 0))
            if len(self.received) < whole:
                return
            body, seconds = (
                bytes(self.received[end + 4 : whole][:4096]),
                time.monotonic() - self.began,
            )
            self.answers.append(Answer(int(first.split()[1]), headers, body, seconds))
            del self.received[:whole]

    def is_done(self):
        return self.is_closed or len(self.answers) >= self.expected


class Crowd(list):
    def __enter__(self):
        return self

    def __exit__(self, *_):
        for caller in self:
            caller.socket.close()

    def connect(self, port, **options):
        self.append(Caller(port, **options))
        return self[-1]

    def run(self, until_answers=None):
        """Until each has its answers or has been closed, or until there are so many in all."""
        both, deadline = selectors.EVENT_READ | selectors.EVENT_WRITE, time.monotonic() + 100
        count = len(self.answers())
        with selectors.DefaultSelector() as selector:
            for caller in self:
                if not caller.is_done():
                    selector.register(caller.socket, both, caller)
            while selector.get_map() and (until_answers is None or count < until_answers):
                assert time.monotonic() < deadline, f"{len(selector.get_map())} got no answer"
                for key, events in selector.select(1):
                    caller, before = key.data, len(key.data.answers)
                    if events & selectors.EVENT_WRITE and not caller.send().unsent:
                        selector.modify(caller.socket, selectors.EVENT_READ, caller)
                    if events & selectors.EVENT_READ:
                        caller.receive()
                    count += len(caller.answers) - before
                    if caller.is_done():
                        selector.unregister(caller.socket)
        return self

    def answers(self):
        return [answer for caller in self for answer in caller.answers]

    def outcomes(self):
        """Counts `closed` for a connection that ended early with no `Connection: close`."""
        counts = Counter(answer.outcome for answer in self.answers())
        for caller in self:
            was_told = caller.answers and caller.answers[-1].headers.get("connection") == "close"
            if caller.is_closed and len(caller.answers) < caller.expected and not was_told:
                counts["closed"] += 1
        print(dict(counts))
        return counts


def is_closed(connection):
    """By the other end, whatever is still to be read. Only Linux can tell."""
    established = 1
    with suppress(OSError):
        return connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_INFO, 1)[0] != established
    return True
