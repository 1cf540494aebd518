"""What a question costs once everything is deployed."""

import sys

from tests.support.running import CAT

# A slow machine probes the link and repeats a script or two, so only different ones are counted.
COUNTING = """
import runpy, sys
from vlmhost.adb.shell import Link
scripts, real = set(), Link._open
Link._open = lambda link, script: scripts.add(script) or real(link, script)
try:
    runpy.run_module("vlmhost", run_name="__main__")
finally:
    print(len(scripts - {"true"}), *sys.modules)
"""


def test_a_second_question_makes_few_round_trips_and_imports(rig, phone, tiny):
    question = ["ask", *tiny, "-i", CAT, "Hi"]
    rig.vlmhost(*question).ok()
    done = rig.vlmhost(*question, program=[sys.executable, "-c", COUNTING]).ok()
    scripts, *modules = done.stdout.splitlines()[-1].split()
    assert int(scripts) == len(["facts", "lock", "runner", "wake lock"])
    assert not {"adbutils", "requests", "numpy", "transformers", "rich"} & set(modules)
