import functools
import os
import re
import signal
import sys
import sysconfig
from collections import Counter
from pathlib import Path
from uuid import uuid4

import pytest

from tests.support import systems
from tests.support.running import PYTHON, ROOT, WORK, vlmhost

# Before anything reads them. No test may see the user's own cache, devices or NDK.
os.environ["VLMHOST_CACHE"] = str(WORK / "cache")
os.environ["VLMHOST_STATE"] = str(WORK / "state")
os.environ.setdefault("ZIG_GLOBAL_CACHE_DIR", str(WORK / "cache/zig"))  # for the other caches too
os.environ["VLMHOST_OCR_MODELS"] = str(ROOT / "build/ocr/rapidocr/models")  # from scripts/setup
os.environ["ADB_MDNS"] = "0"
os.environ["TRANSFORMERS_VERBOSITY"] = "error"
_SCRIPTS = sysconfig.get_path("scripts") if sys.executable == PYTHON else str(Path(PYTHON).parent)
os.environ["PATH"] = _SCRIPTS + os.pathsep + os.environ["PATH"]
_OURS = ("VLMHOST_ACCELERATOR", "VLMHOST_KEEP", "VLMHOST_NDK", "VLMHOST_QNN", "VKNN_")
for name in list(os.environ):
    if name.startswith(("ANDROID_", "ADB_SERVER", "NDK_", *_OURS)):
        del os.environ[name]

# Containers often forbid bytecode, and each of thousands of commands would compile vlmhost anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False

# With the cores shared between workers, the threads of torch and numpy would only spin.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

# A background job ignores Ctrl-C, and nohup a hang-up. The programs under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
if hasattr(signal, "SIGHUP"):
    signal.signal(signal.SIGHUP, signal.SIG_DFL)

SMALL = "smolvlm2-256m"
_NO_TORCH = re.compile(
    r"No module named '(torch|peft|skimage|pillow_jxl)'|verify needs torch|There is no pillow-jxl"
    r"|ONNX Runtime is not installed\. Use Python"
)


def pytest_addoption(parser):
    parser.addoption("--without-torch", action="store_true", help="skip the tests that need torch")


def pytest_runtest_setup(item):
    if item.get_closest_marker("ocr") and item.config.getoption("--without-torch"):
        pytest.skip("It needs OCR.")


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _skipped_without_torch((yield), collector)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _skipped_without_torch((yield), item)


def _skipped_without_torch(report, node):
    """A Python that is too new for torch has no scikit-image, JPEG XL or OCR either."""
    is_excused = report.failed and node.config.getoption("--without-torch")
    if is_excused and (cause := _NO_TORCH.search(report.longreprtext)):
        report.outcome, report.longrepr = "skipped", (str(node.path), 0, f"Skipped: {cause[0]}")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(config, items):
    if re.search("linux|posix", config.option.markexpr):  # only then, as it takes some seconds
        for item in items:
            for marker in systems.markers_of(item, sys.modules[__name__]):
                item.add_marker(marker)
    yield
    # Workers take the files in this order. The lightest go last, so that both end together.
    if "PYTEST_XDIST_WORKER" in os.environ:
        counts = Counter(item.path for item in items)
        slow = {item.path for item in items if item.get_closest_marker("slow")}
        items.sort(key=lambda item: (item.path not in slow, -counts[item.path], item.path))


@pytest.fixture(autouse=True)
def _own_state(tmp_path_factory, monkeypatch):
    """A chat's history, and consents, do not outlast their test."""
    monkeypatch.setenv("VLMHOST_STATE", str(tmp_path_factory.getbasetemp() / f"state-{uuid4()}"))


@pytest.fixture(scope="session")
def runner():
    return vlmhost("build").ok().stdout.splitlines()[-1]


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    from tests.support.checkpoints import make_checkpoint

    return make_checkpoint(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def reference(checkpoint):
    from tests.support.reference import Reference

    return Reference(checkpoint)


@pytest.fixture(scope="session")
def convert(tmp_path_factory, runner):
    def convert(folder, weights="f16"):
        from vlmhost.base.progress import Reporter
        from vlmhost.models import store

        out = tmp_path_factory.mktemp("model") / f"tiny-{weights}.gguf"
        store.find(str(folder), weights, Reporter()).write(out)
        return out

    return convert


@pytest.fixture(scope="session")
def model(checkpoint, convert):
    return convert(checkpoint)


@pytest.fixture(scope="session")
def model_q8(checkpoint, convert):
    return convert(checkpoint, "q8")


@pytest.fixture(scope="session")
def tiny(model):
    """The options under which the tiny model gives the reference's answers."""
    return ["-m", model, "--precision", "high", "-n", "12"]


@pytest.fixture(scope="session")
def ask(tiny):
    """Runs `vlmhost ask` with the tiny model, on this computer."""
    return functools.partial(vlmhost, "ask", "--local", *tiny)


@pytest.fixture(scope="session")
def chat(tiny):
    return functools.partial(vlmhost, "chat", "--local", *tiny)


@pytest.fixture(scope="session")
def speaking(tmp_path_factory, convert):
    """Makes a model that uses only the bytes of the given text."""
    from tests.support.checkpoints import make_checkpoint

    return lambda text: convert(make_checkpoint(tmp_path_factory.mktemp("tiny"), speaks=text))


@pytest.fixture(scope="session")
def doctags_model(tmp_path_factory, convert):
    from tests.support.checkpoints import make_doctags_checkpoint

    return convert(make_doctags_checkpoint(tmp_path_factory.mktemp("tiny")))


@pytest.fixture
def session(model):
    from vlmhost import Session

    with Session(model, local=True, precision="high") as session:
        yield session


@pytest.fixture(scope="session")
def real_reference():
    from tests.support.reference import real_reference

    return real_reference(SMALL)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A hub on loopback, with empty caches, for this process and for `hub.vlmhost`."""
    from huggingface_hub import close_session, constants

    from tests.support.hub import Hub, running

    with running(Hub(tmp_path / "hf")) as hub:
        address = hub.env["HF_ENDPOINT"]
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.setenv(name, hub.env[name])
        monkeypatch.setenv("VLMHOST_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hf/hub"))
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        close_session()
        yield hub
    close_session()


@pytest.fixture
def keepers(monkeypatch):
    """A folder of this test's own for the sockets of --keep. What it leaves running is ended."""
    from tests.support.keepers import Keepers

    with Keepers() as keepers:
        monkeypatch.setenv("XDG_RUNTIME_DIR", str(keepers.runtime))
        yield keepers


@pytest.fixture(scope="session")
def _rig():
    from tests.support.rig import Rig

    rig = Rig()
    yield rig
    rig.close()


@pytest.fixture
def rig(_rig):
    """A real adb server with no devices yet."""
    yield _rig
    _rig.reset()


@pytest.fixture
def phone(rig):
    return rig.add()


@pytest.fixture
def android(phone):
    """That phone with a stand-in for Android, which shows a mail app's first page."""
    from tests.support.android.mail import mail_app
    from tests.support.android.system import Android

    with Android(phone, mail_app()) as android:
        yield android
