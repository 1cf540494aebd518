"""The masks that a runner is owed for one turn: after each token, and ahead along each draft."""

from collections import deque

from vlmhost.base.errors import VlmhostError
from vlmhost.protocol import Draft, Masker, Token, allows


class MaskFeed:
    def __init__(self, masker: Masker) -> None:
        self._masker = masker
        self._answer: list[int] = []
        self._draft: deque[tuple[int, bytes]] = deque()  # each token, with the mask after it
        self._next = self.first = masker(())

    def after(self, reply: Token | Draft) -> list[bytes]:
        return self._along(reply.ids) if isinstance(reply, Draft) else self._after(reply.id)

    def _after(self, token: int) -> list[bytes]:
        self._answer.append(token)
        if self._draft and self._draft[0][0] == token:
            self._next = self._draft.popleft()[1] or self._masker(self._answer)
            return []
        self._draft.clear()
        self._next = self._masker(self._answer)
        return [self._next]

    def _along(self, draft: tuple[int, ...]) -> list[bytes]:
        """A mask that cannot be reached is empty."""
        bits, ahead = self._next, list(self._answer)
        for token in draft:
            ahead.append(token)
            try:
                bits = self._masker(ahead) if allows(bits, token) else b""
            except VlmhostError:  # it is raised again if the answer does go that way
                bits = b""
            self._draft.append((token, bits))
        return [bits for _, bits in self._draft]
