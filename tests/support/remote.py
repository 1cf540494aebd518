"""A Python inside the rig's network, where alone its phones can be reached."""

import pickle
import sys

from tests.support.running import PYTHON, ROOT


class Remote:
    """Evaluates expressions there, one after another, so that imports and models load once."""

    def __init__(self, rig, setup):
        program = [PYTHON, "-m", "tests.support.remote"]
        self._process = rig.start(setup, program=program, stderr=None, cwd=ROOT)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()

    def __call__(self, expression, **names):
        """Returns its value, or raises its exception. The `names` stay defined."""
        pickle.dump((expression, names), self._process.stdin)
        self._process.stdin.flush()
        value, error = pickle.load(self._process.stdout)
        if error:
            raise error
        return value


def _serve(setup):
    namespace = {}
    exec(setup, namespace)
    while sys.stdin.buffer.peek():
        expression, names = pickle.load(sys.stdin.buffer)
        namespace |= names
        try:
            outcome = eval(expression, namespace), None
        except Exception as error:
            outcome = None, error
        pickle.dump(outcome, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve(sys.argv[1])
