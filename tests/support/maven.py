"""Made-up packages in the layout of those for a phone's NPU, and a loopback repository of them.

Each library holds only its own path, so nothing can be run with them.
"""

import dataclasses
import hashlib
import io
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from vlmhost.accelerators import android_packages

_QNN = ["Htp", "HtpPrepare", "System", "Gpu", "DspV66Skel"]
_QNN += [f"HtpV{n}{side}" for n in (68, 69, 73, 75, 79, 81) for side in ("Stub", "Skel")]
MEMBERS = {
    "onnxruntime-android": [
        f"jni/{abi}/libonnxruntime{part}.so"
        for abi in ("x86_64", "arm64-v8a", "armeabi-v7a")
        for part in ("", "4j_jni")
    ],
    "qnn-runtime": ["LICENSE.pdf", *(f"jni/arm64-v8a/libQnn{name}.so" for name in _QNN)],
    "onnxruntime-android-qnn": ["classes.jar", "jni/arm64-v8a/libonnxruntime_providers_qnn.so"],
}


def make_archive(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for member in members:
            archive.writestr(member, f"<{member}>")
    return buffer.getvalue()


def write_archives(folder):
    folder.mkdir(exist_ok=True)
    for artifact, members in MEMBERS.items():
        (folder / f"{artifact}.aar").write_bytes(make_archive(members))
    return [folder / f"{artifact}.aar" for artifact in MEMBERS]


class Repository(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.contents = {artifact: make_archive(members) for artifact, members in MEMBERS.items()}
        self.downloads = []  # the artifact of each GET
        self.statuses = {}  # of the artifacts that fail
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def pins(self):
        """The real packages, with the checksums and sizes of what is served now."""
        return tuple(
            dataclasses.replace(
                package,
                sha256=hashlib.sha256(self.contents[package.artifact]).hexdigest(),
                size=package.size and len(self.contents[package.artifact]),
            )
            for package in android_packages.PACKAGES
        )

    def program(self):
        """The command line, with this in place of Maven Central, which no test may ask."""
        code = (
            "from vlmhost.__main__ import main; "
            "from vlmhost.accelerators import android_packages as p; "
            f"Package = p.Package; p.REPOSITORY = {self.url!r}; p.PACKAGES = {self.pins()!r}; "
            "main()"
        )
        return [sys.executable, "-c", code]

    def close(self):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    @property
    def artifact(self):
        return self.path.split("/")[-3]

    def do_HEAD(self):
        self.send_response(self.server.statuses.get(self.artifact, 200))
        self.send_header("Content-Length", str(len(self.server.contents[self.artifact])))
        self.end_headers()

    def do_GET(self):
        self.server.downloads.append(self.artifact)
        self.do_HEAD()
        self.wfile.write(self.server.contents[self.artifact])

    def log_message(self, *_):
        pass
