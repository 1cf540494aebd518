"""Downloads from huggingface.co into its client's usual cache."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import huggingface_hub
from huggingface_hub import errors
from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

from vlmhost.base.progress import Reporter
from vlmhost.build import hub_errors, hub_resume


class Repository:
    """One revision on the hub. If that cannot be asked, what is downloaded already is used."""

    def __init__(
        self,
        hub_id: str,
        revision: str | None,
        reporter: Reporter,
        marks: Sequence[str],
        instead: str,
    ) -> None:
        """It has one of the small files `marks`. `instead` is what to do if it cannot be had."""
        self._instead = instead
        self._id = hub_id
        self._name = f"{hub_id}@{revision}" if revision else hub_id
        self._revision = revision
        self._reporter = reporter
        disable_progress_bars()
        # It warns of wasted space, but the weights are stored once with or without links.
        warnings.filterwarnings("ignore", ".* cache-system uses symlinks", UserWarning)
        logging.getLogger("huggingface_hub").setLevel(
            logging.WARNING if reporter.verbose else logging.ERROR
        )
        self._obstacle = self._find_obstacle(marks[0])
        with self._explained():
            self.folder = self._fetch_any(marks).parent
        self._revision = self.folder.name  # the commit, in case a branch moves on meanwhile

    def has(self, name: str) -> bool:
        """Whether the hub has that file. If it cannot be asked, the answer is no."""
        with self._explained():
            return not self._is_offline and huggingface_hub.HfApi().file_exists(
                self._id, name, revision=self._revision
            )

    def fetch_files(self, names: Sequence[str]) -> None:
        missing = [name for name in names if not (self.folder / name).exists()]
        for number, name in enumerate(missing, 1):
            part = f" ({number} of {len(missing)})" if len(missing) > 1 else ""
            label = f"Downloading {self._id.partition('/')[2]}{part}"
            with self._explained():
                if not self._is_offline:
                    url = self._url(name)
                    hub_resume.fetch_large_file(url, self.folder, name, label, self._reporter)
                self._fetch(name)

    @property
    def _is_offline(self) -> bool:
        return self._obstacle is not None

    def _url(self, name: str) -> str:
        return huggingface_hub.hf_hub_url(self._id, name, revision=self._revision)

    def _fetch(self, name: str) -> Path:
        path = huggingface_hub.hf_hub_download(
            self._id, name, revision=self._revision, local_files_only=self._is_offline
        )
        return Path(path)

    def _fetch_any(self, names: Sequence[str]) -> Path:
        for name in names[:-1]:
            with suppress(errors.EntryNotFoundError):
                return self._fetch(name)
        return self._fetch(names[-1])

    def _find_obstacle(self, name: str) -> Exception | None:
        """Why only what is downloaded already can be used, if that is so.

        One try. Left to find out for itself, the client would retry for half a minute.
        """
        try:
            huggingface_hub.get_hf_file_metadata(self._url(name))
        except Exception as error:  # the client lets its HTTP library's errors through
            self._reporter.detail(f"Asking for the {name} of {self._name}: {error}")
            response = hub_errors.response_of(error)
            if response is None or response.status_code != 404:
                return error
        return None

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the client lets its HTTP library's errors through
            raise hub_errors.explained(
                self._obstacle or error, self._name, self._instead
            ) from error
