"""Relays one connection to a port on loopback, and limits its speed in each direction.

python slow_link.py PORT BYTES_PER_SECOND     prints the address to connect to
"""

import socket
import sys
import threading
import time


def relay(source, sink, bytes_per_second):
    due = 0.0
    while data := source.recv(max(bytes_per_second // 500, 4096)):
        due = max(due, time.monotonic() - 0.002) + len(data) / bytes_per_second
        time.sleep(max(due - time.monotonic(), 0))
        sink.sendall(data)


port, speed = map(int, sys.argv[1:])
listener = socket.create_server(("127.0.0.1", 0))
print(f"127.0.0.1:{listener.getsockname()[1]}", flush=True)
near, _ = listener.accept()
far = socket.create_connection(("127.0.0.1", port))
for each in (near, far):
    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
threading.Thread(target=relay, args=(far, near, speed), daemon=True).start()
relay(near, far, speed)
