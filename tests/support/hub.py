"""A model hub on loopback, with as much of huggingface.co's interface as its client asks for."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer

from tests.support.running import vlmhost

COMMIT = "c" * 40
WEIGHTS = ".safetensors", ".onnx"


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        hub, path = self.server, self.path.partition("?")[0]
        if "/resolve/" in path or path.startswith("/api/models/"):
            hub.asked.append(path)
        if hub.hangs_up:
            return
        if hub.refusal:
            self.reply(*hub.refusal)
        elif found := re.fullmatch(r"/(.+?)/resolve/[^/]+/(.+)", path):
            self.send_file(hub.repositories.get(found[1]), found[2])
        elif found := re.fullmatch(r"/api/models/([^/]+/[^/]+)/(revision|tree)/.*", path):
            self.describe(found[1], is_tree=found[2] == "tree")
        else:
            self.reply(404, {})

    do_GET = do_HEAD  # noqa: N815

    def describe(self, name, is_tree):
        files = sorted(self.server.repositories[name].iterdir())
        tree = [
            {"type": "file", "path": file.name, "size": file.stat().st_size, "oid": etag(file)}
            for file in files
        ]
        about = {"id": name, "sha": COMMIT, "siblings": [{"rfilename": f.name} for f in files]}
        self.reply(200, {}, json.dumps(tree if is_tree else about).encode())

    def send_file(self, folder, name):
        if folder is None:
            return self.reply(404, {"X-Error-Code": "RepoNotFound"})
        if not (folder / name).exists():
            return self.reply(404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": COMMIT})
        hub, data = self.server, (folder / name).read_bytes()
        headers = {"ETag": f'"{etag(folder / name)}"', "X-Repo-Commit": COMMIT}
        start = int(re.sub(r"\D", "", self.headers.get("Range", "0"))) if hub.has_ranges else 0
        if self.command == "HEAD" or not name.endswith(WEIGHTS):
            return self.reply(200, headers, data)
        hub.tokens.append(self.headers["Authorization"])
        if hub.storage:
            return self.reply(302, {"Location": hub.storage + self.path})
        hub.starts.append(start)
        if start:
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        if hub.cuts:
            headers["Content-Length"], data = len(data) - start, data[: start + hub.cuts.pop(0)]
        return self.reply(206 if start else 200, headers, data[start:], hub.stalls_after)

    def reply(self, status, headers, body=b"", stalls_after=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            with suppress(ConnectionError):
                self.wfile.write(body[:stalls_after])
                if stalls_after:
                    self.rfile.read()  # until the client is gone

    def log_message(self, *_):
        pass


def etag(file):
    """Weights are in Git LFS, and the rest in Git."""
    digest = hashlib.sha256 if file.suffix in WEIGHTS else hashlib.sha1
    return digest(file.read_bytes()).hexdigest()


class Hub(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repositories = {}  # a folder for each hub id
        self.asked, self.starts = [], []  # each path; the offset of each download of weights
        self.tokens = []  # sent with each download of weights
        self.storage = None  # the address to which those are redirected
        self.cuts = []  # the bytes after which the next of them break off
        self.refusal = None  # a status and headers
        self.hangs_up, self.has_ranges, self.stalls_after = False, True, None
        self.env = {
            "HF_ENDPOINT": f"http://127.0.0.1:{self.server_port}",
            "HF_HOME": home,
            **dict.fromkeys(("NO_PROXY", "no_proxy"), "127.0.0.1"),
        }

    def vlmhost(self, *arguments, env=None, **options):
        return vlmhost(*arguments, env=self.env | (env or {}), **options)


@contextmanager
def running(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server
        finally:
            server.shutdown()


def socks_proxy(hub):
    """A SOCKS5 proxy that leads only to the hub."""

    class Relay(StreamRequestHandler):
        def handle(self):
            self.rfile.read(3)  # one way to authenticate: none
            self.wfile.write(b"\5\0")
            self.rfile.read(10)  # connect to an IPv4 address and port
            self.wfile.write(bytes([5, 2 if proxy.refuses else 0, 0, 1, *bytes(6)]))
            if not proxy.refuses:
                proxy.connections += 1
                Handler(self.request, self.client_address, hub)

    proxy = ThreadingTCPServer(("127.0.0.1", 0), Relay)
    proxy.connections, proxy.refuses = 0, False
    return running(proxy)
