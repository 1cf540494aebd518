"""Downloads from a hub that refuses, hangs up or stalls. The real one does that only to others."""

from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import close_session, constants

from tests.support.families import InProcess
from tests.support.hub import Hub, running, socks_proxy
from tests.support.running import VLMHOST, eventually, start
from vlmhost import ModelError
from vlmhost.base.progress import Reporter
from vlmhost.models.hub import Repository

WEIGHTS, SIZE = "model.safetensors", 25 << 20
DOWNLOAD = (
    "from vlmhost.base.progress import Reporter; from vlmhost.models.hub import Repository;"
    f"Repository('someone/big', None, Reporter()).fetch_files(['{WEIGHTS}'])"
)


@pytest.fixture
def big(hub, tmp_path):
    folder = hub.repositories["someone/big"] = tmp_path / "big"
    folder.mkdir()
    (folder / "config.json").write_text("{}")
    (folder / WEIGHTS).write_bytes(np.random.default_rng(0).bytes(SIZE))
    return folder / WEIGHTS


def download():
    repository = Repository("someone/big", None, Reporter())
    repository.fetch_files([WEIGHTS])
    return (repository.folder / WEIGHTS).read_bytes()


def kill_a_download(hub):
    """Returns the partial file."""
    hub.stalls_after, home = SIZE // 2, hub.env["HF_HOME"]
    with start("-c", DOWNLOAD, program=VLMHOST[:1], env=hub.env) as process:
        try:
            (partial,) = eventually(lambda: list(home.glob("hub/*/blobs/*.partial")))
            eventually(lambda: partial.stat().st_size >= SIZE // 4)
        finally:
            process.kill()
    hub.stalls_after = None
    return partial


@pytest.mark.parametrize("has_ranges", [True, False])
def test_a_killed_download_goes_on_where_it_was(hub, big, has_ranges):
    partial, hub.has_ranges = kill_a_download(hub), has_ranges
    kept = partial.stat().st_size
    assert download() == big.read_bytes()
    assert hub.starts == [0, kept if has_ranges else 0]
    assert not partial.exists()


def test_a_damaged_partial_file_is_never_used(hub, big):
    with kill_a_download(hub).open("rb+") as file:
        file.write(b"damage")
    with pytest.raises(ModelError, match="wrong checksum"):
        download()
    assert download() == big.read_bytes()


@pytest.mark.parametrize("has_links", [True, False])
def test_the_weights_are_stored_once_with_or_without_links(hub, big, monkeypatch, has_links):
    def not_allowed(*_, **__):
        raise OSError(22, "A required privilege is not held by the client")

    if not has_links:
        monkeypatch.setattr("os.symlink", not_allowed)
    assert download() == download() == big.read_bytes()
    files = [path for path in Path(constants.HF_HUB_CACHE).rglob("*") if not path.is_symlink()]
    assert [path.stat().st_size for path in files].count(SIZE) == 1
    assert hub.starts == [0]


def test_the_token_goes_to_the_hub_and_not_to_where_it_redirects(hub, big, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "made-up")
    with running(Hub(tmp_path)) as storage:
        storage.repositories, hub.storage = hub.repositories, storage.env["HF_ENDPOINT"]
        assert download() == big.read_bytes()
    assert (hub.tokens, storage.tokens) == (["Bearer made-up"], [None])


def test_a_failure_after_some_progress_is_tried_again(hub, big, monkeypatch):
    monkeypatch.setattr("vlmhost.build.download._RETRY_DELAYS", (0, 0))
    hub.cuts = [1000, 0, 0, 2000, 0]
    assert download() == big.read_bytes()
    assert hub.starts == [0, 1000, 1000, 1000, 3000, 3000]


def test_a_disk_that_is_too_small_is_told_before_the_download(hub, big):
    home = hub.env["HF_HOME"]
    home.mkdir()
    small = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    small += ['mount -t tmpfs -o size=1m small "$HF_HOME" && exec "$@"', "sh"]
    done = hub.vlmhost("-c", DOWNLOAD, program=VLMHOST[:1], prefix=small)
    assert "Cannot store someone/big: it needs 26.2 MB more, and the disk has 1.0 MB" in done.stderr
    assert hub.starts == []


def fetch(name):
    return InProcess("models", "fetch", name)


@pytest.mark.parametrize(
    ("status", "headers", "exit_status", "phrases"),
    [
        (401, {"X-Error-Code": "GatedRepo"}, 4, ["Llama-3.2-1B-Instruct is gated", "auth login"]),
        (403, {"X-Error-Code": "GatedRepo"}, 4, ["is gated", "logged in", "Accept its terms"]),
        (403, {}, 4, ["forbidden", "a token that may read gated models"]),
        (401, {"X-Error-Message": "Invalid credentials in Authorization header"}, 4, ["HF_TOKEN"]),
        (401, {"X-Error-Code": "RepoNotFound"}, 2, ["Check the name"]),
        (404, {"X-Error-Code": "RepoNotFound"}, 2, ["Llama-3.2-1B-Instruct", "Check the name"]),
        (429, {"Retry-After": "240"}, 4, ["rate limit", "in 240 seconds"]),
        (503, {}, 4, ["has a fault (HTTP 503)", "later"]),
    ],
)
def test_each_refusal_has_its_cause_and_remedy(hub, status, headers, exit_status, phrases):
    hub.refusal = status, headers
    fetch("llama-3.2-1b").refused(exit_status, *phrases)
    assert len(hub.asked) <= 2


def test_a_missing_revision_is_named(hub):
    hub.refusal = 404, {"X-Error-Code": "RevisionNotFound"}
    fetch("moondream2").refused(2, "vikhyatk/moondream2@2024-08-26")
    assert hub.asked[-1] == "/vikhyatk/moondream2/resolve/2024-08-26/config.json"


def test_a_hub_that_cannot_be_reached_is_tried_once(hub):
    hub.hangs_up = True
    fetch("someone/big").refused(4, "cannot be reached")
    assert len(hub.asked) == 1


def test_what_is_downloaded_needs_no_answer_from_the_hub(hub, big):
    download()
    hub.refusal = 429, {}
    assert download() == big.read_bytes()


def test_offline_mode_is_named(hub):
    done = hub.vlmhost("models", "fetch", "someone/big", env={"HF_HUB_OFFLINE": 1})
    done.refused(4, "HF_HUB_OFFLINE forbids it")
    assert hub.asked == []


def use_proxy(monkeypatch, address):
    for name in ("http_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    monkeypatch.setenv("all_proxy", address)
    close_session()


def test_a_socks_proxy_is_used_and_named_when_it_fails(hub, big, monkeypatch):
    with socks_proxy(hub) as proxy:
        use_proxy(monkeypatch, f"socks5://127.0.0.1:{proxy.server_address[1]}")
        assert download() == big.read_bytes()
        assert proxy.connections >= len(hub.asked) > 0
        proxy.refuses = True
        fetch("someone/other").refused(4, "through the SOCKS proxy in ALL_PROXY", "unset")


def test_a_proxy_of_an_unknown_kind_is_named_without_its_password(hub, monkeypatch):
    use_proxy(monkeypatch, f"socks://me:secret@127.0.0.1:{hub.server_port}")
    assert "secret" not in fetch("someone/big").refused(4, "begin it with http://").stderr


def test_a_disk_that_fills_during_the_download_keeps_what_came(hub, big):
    """A limit on a file's size stands in for the disk, so the check beforehand passes."""
    done = hub.vlmhost("-c", DOWNLOAD, program=VLMHOST[:1], prefix=["prlimit", "--fsize=5000000"])
    assert "Cannot store someone/big: File too large" in done.stderr
    assert download() == big.read_bytes()
    assert hub.starts == [0, 5_000_000]
