"""A made-up NDK in the real one's layout, and a loopback server for its zip.

Its files are placeholders, so nothing can be built with it.
"""

import hashlib
import io
import random
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from vlmhost.build.download import Pinned

SYSROOT = "toolchains/llvm/prebuilt/linux-x86_64/sysroot"
_LIBRARIES = (
    "crtbegin_so.o",
    "crtend_so.o",
    "crtbegin_dynamic.o",
    "crtend_android.o",
    "libc.so",
    "libm.so",
    "libdl.so",
)
NEEDED = [
    "usr/include/stdio.h",
    "usr/include/aarch64-linux-android/asm/types.h",
    *(
        f"usr/lib/{machine}-linux-android/28/{name}"
        for machine in ("aarch64", "x86_64")
        for name in _LIBRARIES
    ),
]
UNNEEDED = [
    "usr/include/c++/v1/vector",
    "usr/include/linux/netfilter/xt_MARK.h",
    "usr/include/linux/netfilter_ipv4/ipt_ECN.h",
    "usr/lib/aarch64-linux-android/28/libGLESv2.so",
    "usr/lib/aarch64-linux-android/29/libc.so",
    "usr/lib/i686-linux-android/28/libc.so",
]


def make_ndk(folder, version="27.2.1"):
    for name in NEEDED:
        (folder / SYSROOT / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / SYSROOT / name).touch()
    (folder / "source.properties").write_text(f"Pkg.Desc = Android NDK\nPkg.Revision = {version}\n")
    return folder


def make_zip(names=(*NEEDED, *UNNEEDED), more=()):
    """Each of `names` holds its own name. `more` has pairs of a member and its content."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("android-ndk/bin/clang", random.Random(1).randbytes(1 << 20))
        archive.mkdir(f"android-ndk/{SYSROOT}/usr/include")
        for name in names:
            archive.writestr(f"android-ndk/{SYSROOT}/{name}", name)
        for member, content in more:
            archive.writestr(member, content)
    return buffer.getvalue()


def pinned_to(file):
    """The command line, with `file` in place of the official zip, which no test may request."""
    code = (
        "from vlmhost.__main__ import main; from vlmhost.build import ndk; "
        f"ndk.OFFICIAL_ZIP = ndk.download.{file!r}; main()"
    )
    return [sys.executable, "-c", code]


class ZipServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.content = make_zip()
        url = f"http://127.0.0.1:{self.server_port}/ndk.zip"
        self.file = Pinned(url, len(self.content), hashlib.sha256(self.content).hexdigest())
        self.starts = []  # the first byte that each request asked for
        self.limit = None  # bytes to send before hanging up
        self.stalls = False  # at that limit, instead
        self.takes_ranges = True
        self.status = None
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        server.starts.append(start)
        body = server.content[start:] if server.takes_ranges else server.content
        self.send_response(server.status or (206 if server.takes_ranges else 200))
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.limit])
        if server.stalls:
            server.closing.wait()

    def log_message(self, *_):
        pass
