"""A screenshot as a raw frame and as a PNG, through the tests' adbd at several speeds. Linux only.

    python -m bench.screenshot SCREEN.png

The phone's `screencap` is a script that prints a file, so compressing is timed apart, on this CPU.
"""

import io
import statistics
import sys
import time
from contextlib import closing

from PIL import Image

from bench.peers.results import cpu_name, markdown
from tests.support.android.system import raw_frame
from tests.support.rig import Rig

SPEEDS = {"USB 3": 200e6, "USB 2": 35e6, "Fast Wi-Fi": 12e6, "Slow Wi-Fi": 3e6}  # bytes a second
ROUNDS = 5

# It runs within the rig's network, and prints the seconds of each way, up to a decoded picture.
TIMING = f"""
import statistics, sys, time
from vlmhost.adb import screencap, server
link, screencap._LEAST_SPEED = server.select(sys.argv[1]), 0
def seconds(flags):
    began = time.perf_counter()
    screencap.capture(link, flags)[0].decode()
    return time.perf_counter() - began
print(*map(statistics.median, zip(*([seconds(""), seconds("-p")] for _ in range({ROUNDS})))))
"""


def compressing(screen):
    began = time.perf_counter()
    screen.save(png := io.BytesIO(), "PNG")
    return time.perf_counter() - began, png.getvalue()


def main(path):
    screen = Image.open(path).convert("RGBA")
    times, (png, *_) = zip(*(compressing(screen) for _ in range(ROUNDS)), strict=True)
    compress = statistics.median(times)
    print(f"{screen.size}, a PNG of {len(png):,} bytes in {compress:.2f} s on {cpu_name()}\n")
    print(markdown([["Link", "Raw frame, s", "PNG without compressing, s"]]), end="")
    with closing(Rig()) as rig:
        phone = rig.add()
        (phone.tmp / "raw").write_bytes(raw_frame(screen))
        (phone.tmp / "png").write_bytes(png)
        phone.install("screencap", 'cd /data/local/tmp; test "$1" = -p && exec cat png; cat raw')
        for name, speed in SPEEDS.items():
            with phone.slow_link(int(speed)) as serial:
                rig.adb("connect", serial)
                done = rig.vlmhost("-c", TIMING, serial, program=[sys.executable]).ok()
            cells = (f"{float(each):.2f}" for each in done.stdout.split())
            print(markdown([[f"{name}, {speed / 1e6:.0f} MB/s", *cells]]), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
