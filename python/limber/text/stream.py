"""Turns tokens into text as they come, and stops at a stop string."""

from collections.abc import Callable, Sequence

CONTEXT_TOKENS = 4  # Of the prompt. A token's leading space may depend on those before it.
MOST_PENDING = 16  # Text that stays broken for longer is passed on as it is.


def overlap(text: str, patterns: Sequence[str]) -> int:
    """The length of the longest end of `text` that begins one of `patterns`."""
    return max(
        (
            size
            for pattern in patterns
            for size in range(1, min(len(pattern), len(text)) + 1)
            if text.endswith(pattern[:size])
        ),
        default=0,
    )


class TextStream:
    """It holds back an unfinished character, and anything that may begin a stop string."""

    def __init__(
        self, decode: Callable[[Sequence[int]], str], prompt: Sequence[int], stops: Sequence[str]
    ) -> None:
        self._decode = decode
        self._stops = stops
        self._context = [*prompt[-CONTEXT_TOKENS:]]
        # Bytes may be decoded in runs, which half of a character would spoil.
        while decode(self._context).startswith("\ufffd"):
            self._context.pop(0)
        self._pending: list[int] = []
        self._held = ""
        self.has_stopped = False

    def add(self, tokens: Sequence[int], is_last: bool) -> str:
        self._pending += tokens
        new = self._decode(self._context + self._pending)[len(self._decode(self._context)) :]
        if new.endswith("\ufffd") and not is_last and len(self._pending) < MOST_PENDING:
            return ""
        self._context = self._pending if new else self._context
        self._pending = []
        text = self._held + new
        if found := [text.index(stop) for stop in self._stops if stop in text]:
            self.has_stopped = True
            return text[: min(found)]
        end = len(text) - (0 if is_last else overlap(text, self._stops))
        self._held = text[end:]
        return text[:end]
