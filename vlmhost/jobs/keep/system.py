"""All that differs between systems. The packages `posix` and `windows` have the same two modules.

`channel` starts, finds and connects to keepers. `streams` lends a caller's streams to one.
"""

import sys

if sys.platform == "win32":
    from vlmhost.jobs.keep.windows import channel, streams
else:
    from vlmhost.jobs.keep.posix import channel, streams

__all__ = ["channel", "streams"]
