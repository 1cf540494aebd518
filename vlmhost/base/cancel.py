"""How work is told to stop."""


class CancelledError(Exception):
    """Ends work that has no result to give for a cancel. Whoever cancelled it waits for none."""


class CancelToken:
    """Work polls it. It takes no lock, so a signal handler may cancel it as any thread may."""

    def __init__(self, parent: "CancelToken | None" = None) -> None:
        """Cancelling `parent` cancels this one too."""
        self._parent = parent
        self._is_cancelled = False

    def cancel(self) -> None:
        self._is_cancelled = True

    def raise_if_cancelled(self) -> None:
        if self.is_cancelled():
            raise CancelledError

    def is_cancelled(self) -> bool:
        return self._is_cancelled or (self._parent is not None and self._parent.is_cancelled())
