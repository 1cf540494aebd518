"""Programs on a rig's phone that a thread of this process answers.

The phone's own shell starts them, so their arguments arrive as Android's programs would get them.
"""

import itertools
import os
import shlex
import threading
from contextlib import suppress
from dataclasses import dataclass, field

_FOLDER = "/etc/bridge"
_PROGRAM = f"""
print -rN -- "${{0##*/}}" "$@" >{_FOLDER}/$$.arguments
rm -f {_FOLDER}/$$.reply; mkfifo {_FOLDER}/$$.reply
exec 3<>{_FOLDER}/$$.reply
echo $$ >{_FOLDER}/requests
read -r script <&3
eval "$script"
"""


@dataclass
class Reply:
    stdout: str | bytes = ""
    stderr: str = ""
    status: int = 0
    seconds: float = 0  # before any of it happens
    files: dict[str, str] = field(default_factory=dict)  # to write on the phone, by path


class Bridge:
    def __init__(self, phone, programs, answer):
        """`answer` takes a program's name and its arguments, and returns a Reply."""
        self._answer = answer
        self._folder = phone.root / _FOLDER.lstrip("/")
        self._folder.mkdir()
        os.mkfifo(self._folder / "requests")
        self._requests = os.open(self._folder / "requests", os.O_RDWR)
        self._numbers = itertools.count()
        self._failure = None
        for name in programs:
            phone.install(name, _PROGRAM)
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self):
        os.write(self._requests, b"\n")
        self._thread.join()
        if self._failure:
            raise self._failure

    def _serve(self):
        with os.fdopen(self._requests) as requests:
            while pid := requests.readline().strip():
                arguments = self._folder / f"{pid}.arguments"
                words = arguments.read_bytes().decode(errors="replace").split("\0")[:-1]
                arguments.unlink()
                try:
                    reply = self._answer(*words)
                except Exception as error:
                    self._failure = error
                    reply = Reply(stderr=f"The stand-in failed: {error!r}\n", status=70)
                self._send(pid, reply)

    def _send(self, pid, reply):
        steps = [f"sleep {reply.seconds}"] if reply.seconds else []
        targets = {f">{shlex.quote(path)}": text for path, text in reply.files.items()}
        for target, data in {**targets, ">&2": reply.stderr, "": reply.stdout}.items():
            if data:
                name = str(next(self._numbers))
                (self._folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
                steps.append(f"cat {_FOLDER}/{name} {target}; rm {_FOLDER}/{name}")
        with suppress(OSError):  # the program has been ended meanwhile
            pipe = os.open(self._folder / f"{pid}.reply", os.O_WRONLY | os.O_NONBLOCK)
            with os.fdopen(pipe, "w") as stream:
                print(*steps, f"exit {reply.status}", sep="; ", file=stream)
