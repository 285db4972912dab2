"""A ReliableService's application: `web.py BEHAVIOUR VERSION`. Any GET gives its pod and version.

always        listens; `POST /fail` makes its probe fail, and `POST /pass` pass again
primary-only  listens only while its replica is the primary
crash         exits after a second

On SIGTERM, one that has had `POST /linger` takes 10 s to end.
"""

import json
import os
import signal
import socket
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import Request, urlopen

behaviour, version = sys.argv[1:]


class Handler(BaseHTTPRequestHandler):
    order = None

    def do_GET(self):
        self.send_response(503 if (self.path, Handler.order) == ("/healthz", "/fail") else 200)
        self.end_headers()
        self.wfile.write(json.dumps({"pod": socket.gethostname(), "version": version}).encode())

    def do_POST(self):
        Handler.order = self.path
        self.do_GET()

    def log_message(self, *_):
        pass


def listen():
    server = ThreadingHTTPServer(("", 8080), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def roles():
    headers = {"Authorization": f"Bearer {os.environ['TRESTLE_ACCOUNT_KEY']}"}
    for line in urlopen(Request(f"{os.environ['TRESTLE_URL']}/v1/role/changes", headers=headers)):
        if line.startswith(b"data:"):
            yield json.loads(line.removeprefix(b"data:"))["role"]


def end(*_):
    time.sleep(10 if Handler.order == "/linger" else 0)
    sys.exit()


signal.signal(signal.SIGTERM, end)
if behaviour == "always":
    listen()
    # Not signal.pause(), which sleeps through a signal that reaches another thread.
    while True:
        time.sleep(0.1)
elif behaviour == "primary-only":
    server = None
    for role in roles():
        if role == "primary":
            server = server or listen()
        elif server:
            server.shutdown()
            server.server_close()
            server = None
time.sleep(1)
sys.exit("crashed")
