"""Sends tiles to a runner. One that several lanes lack at the same time is sent only once."""

import threading
from collections import deque

from vlmhost import protocol
from vlmhost.inputs.tiles import Tile
from vlmhost.runner.connection import Connection

_REMEMBERED = 1024  # keys; one that is forgotten is merely sent twice


class TileSender:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._sent_since: dict[int, deque[str]] = {}  # by other lanes, since each lane's request

    def watch(self, lane: int) -> None:
        """The lane is about to send a request. The runner holds for it the tiles that follow."""
        with self._lock:
            self._sent_since[lane] = deque(maxlen=_REMEMBERED)

    def send(self, lane: int, tile: Tile) -> bool:
        """False if another lane has sent it since this one's request."""
        with self._lock:
            if tile.key in self._sent_since[lane]:
                return False
            self._connection.send(lane, self._command(tile))
            for other, keys in self._sent_since.items():
                if other != lane:
                    keys.append(tile.key)
        return True

    def _command(self, tile: Tile) -> bytes:
        if not any(tile.crops):
            levels = b"".join(table.tobytes() for table in tile.settings.levels)
            return protocol.pixels(tile.key, levels, tile.rgb(), tile.image.size)
        return protocol.tile(tile.key, tile.to_bytes(), tile.crops)
