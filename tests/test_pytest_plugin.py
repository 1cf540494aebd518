"""The fixture `phone`, in pytest runs of their own that find it through its entry point."""

import re
import tomllib

import pytest

from tests.support.android.mail import mail_app
from tests.support.android.system import Android
from tests.support.running import PYTHON, ROOT, Finished, eventually, start
from tests.test_manual import code_in

PASSWORD = 'Tr0ub"a dor\\'


@pytest.fixture
def suite(tmp_path):
    """Starts pytest on some tests, with the entry points that pyproject.toml has now."""
    points = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    (info := tmp_path / "points-0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: points\nVersion: 0\n")
    lines = (f"{name} = {module}\n" for name, module in points["pytest11"].items())
    (info / "entry_points.txt").write_text("[pytest11]\n" + "".join(lines))

    def run(rig, source, *options, **env):
        (tmp_path / "test_app.py").write_text(source)
        program, prefix = [PYTHON, "-m", "pytest", "-q"], rig.prefix if rig else ()
        return start(*options, program=program, prefix=prefix, cwd=tmp_path, env=env)

    return run


def test_it_costs_other_runs_nothing(suite):
    source = """
import sys

def test_imports():
    loaded = {name for name in sys.modules if name.startswith(("vlmhost.", "PIL", "numpy"))}
    light = ("pytest_plugin", "base", "base.errors", "base.defaults")
    assert loaded == {f"vlmhost.{name}" for name in light}
"""
    done = Finished(suite(None, source))
    assert done.status == 0, done.stdout


def test_with_no_phone_a_test_fails(rig, suite):
    done = Finished(suite(rig, "def test_a(phone): pass\ndef test_b(): pass"))
    assert done.status == 1
    assert "no phone is attached. Plug in a phone" in done.stdout
    assert "1 failed, 1 passed" in done.stdout


@pytest.mark.ocr
def test_the_manuals_example_and_failures_that_quote_no_password(rig, android, suite, tmp_path):
    example = code_in((ROOT / "docs/pytest.md").read_text().partition("\n## ")[0], "python")
    failures = f"""
import pytest

@pytest.fixture
def password():
    print("It is", {PASSWORD!r})
    return {PASSWORD!r}

def test_no_field(phone, password):
    phone.type(password, into="Nothing", timeout=0)

def test_refused(phone):
    phone.type("Tr0ubädor", into="Password")

@pytest.mark.parametrize("number", [1])
def test_an_assert(phone, password, number):
    phone.launch("org.example.app")
    phone.type(password, into="Password")
    assert phone.shows("Inbox"), password
"""
    options = ["--showlocals", "--full-trace", "--junitxml=junit.xml", "--vlmhost-timeout=60"]
    output = Finished(suite(rig, example + failures, *options, "--tb=long")).stdout
    assert "3 failed, 1 passed" in output, output
    assert android.app.view("password").value == PASSWORD
    assert 'Fails: "Nothing" is not shown' in output
    assert "password   = '••••" in output

    folders = sorted(path.name[:-7] for path in (tmp_path / "phone-evidence").iterdir())
    assert folders == ["test_app-test_an_assert", "test_app-test_no_field"]
    assert len(re.findall(r"Evidence: .*phone-evidence", output)) >= 2
    files = [tmp_path / "junit.xml", *tmp_path.glob("phone-evidence/*/*")]
    written = [output.encode(), *(path.read_bytes() for path in files)]
    assert [each for each in written if b"Tr0ub" in each] == []


def test_each_worker_and_each_run_has_its_own_phone(rig, android, suite, tmp_path):
    source = """
import os, pathlib, time

def test_hold(phone):
    phone.press("home")
    pathlib.Path(f"{os.getpid()}.serial").write_text(phone.serial)
    while not os.path.exists("go"):
        time.sleep(0.05)
"""
    with Android(rig.add(), mail_app()) as other:
        done = Finished(suite(rig, source))
        assert "Several phones are attached" in done.stdout
        workers = suite(rig, source, "-n3", "--dist=each", "-rf")
        try:
            eventually(lambda: len([p for p in tmp_path.glob("*.serial") if p.read_text()]) == 2)
            done = Finished(suite(rig, source, ANDROID_SERIAL=other.serial))
            assert re.search(f"No phone is free.* using {other.serial}. Attach", done.stdout)
        finally:
            (tmp_path / "go").touch()
            output = Finished(workers).stdout
        assert "1 failed, 2 passed" in output
        assert "run at most 2 at a time" in output
        assert android.inputs == other.inputs == ["keyevent KEYCODE_HOME"]
