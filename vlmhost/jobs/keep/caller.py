"""The first thing that every command does: it sees whether a keeper should run it."""

import sys

from vlmhost.base.errors import VlmhostError
from vlmhost.jobs.keep import arguments

_INTERRUPTED = 130


def hand_over() -> None:
    """Exit with the command's status if a keeper has run it. If not, nothing is done."""
    words = sys.argv[1:]
    if not words or words[0] not in arguments.COMMANDS or "--help" in words or "-h" in words:
        return
    if (seconds := arguments.seconds(words)) == 0:
        return
    try:
        from vlmhost.jobs.keep import client

        status = client.run(words, seconds)
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except VlmhostError as error:
        print(f"vlmhost: {error}", file=sys.stderr)
        status = error.exit_status
    if status is not None:
        sys.exit(status)
