"""Text to tokens and back. Only a chat template's own text can become a control token."""

import functools
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import tokenizers

from limber._errors import InvalidArgumentError
from limber.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    import llguidance  # It is slow to import, so that waits until it is needed.

# A user's text has this after each character that could start a control token. It is a lone
# surrogate, so valid text never has one.
GUARD = "\udfff"


def any_of(texts: Sequence[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True))) or "(?!)"


def require_valid(text: str) -> str:
    if re.search("[\ud800-\udfff]", text):
        raise InvalidArgumentError("the text is not valid Unicode: it has a lone surrogate")
    return text


class Tokenizer:
    def __init__(self, vocabulary: Vocabulary) -> None:
        self.definition = vocabulary.definition
        try:
            built: Any = tokenizers.Tokenizer.from_str(self.definition)
        except Exception as error:  # The library raises nothing narrower.
            raise InvalidArgumentError(f"the tokenizer is malformed: {error}") from None
        # Version 1 of the library changed this, and transformers still needs an earlier one.
        self._as_text: Callable[..., Any]
        if hasattr(built, "compile"):
            built.padding = built.truncation = None
            self._library = built.compile()
            added = self._library.added_tokens
            self._as_text = functools.partial(self._library.encode, encode_special_tokens=True)
        else:
            added = built.get_added_tokens_decoder()
            built.no_padding()
            built.no_truncation()
            self._library, plain = built, type(built).from_str(built.to_str())
            plain.encode_special_tokens = True
            self._as_text = plain.encode

        self._controls = {token.content: i for i, token in added.items() if token.special}
        self._control = re.compile(f"({any_of([*self._controls])})")
        # Templates look for the other added tokens, such as </think>, so those stay whole.
        others = any_of([token.content for token in added.values() if not token.special])
        starts = any_of([*{text[0] for text in self._controls}])
        self._start = re.compile(f"(?={starts})(?!{others}).", re.DOTALL)
        # A template that prints a dictionary escapes the guard.
        self._guard = re.compile(rf"{GUARD}|(?<={starts})\\udfff")
        named = [self._controls[name] for name in vocabulary.stop_names if name in self._controls]
        self.stop_ids = [*dict.fromkeys(vocabulary.stop_ids + named)]

    @functools.cached_property
    def longest_token(self) -> int:
        return max(map(len, self._library.get_vocab()))

    @functools.cached_property
    def trie(self) -> "llguidance.LLTokenizer":
        """It knows each token's bytes, which `tokenizers` does not tell."""
        import llguidance

        return llguidance.LLTokenizer(self.definition, eos_token=[*self.stop_ids, 0][0])

    def token_bytes(self, token: int) -> bytes:
        return self.trie.decode_bytes([token]) if token < self.trie.vocab_size else b""

    def encode(self, text: str) -> list[int]:
        """As plain text, after the start token if the model has one."""
        return list(self._as_text(require_valid(text)).ids)

    def guard(self, text: str) -> str:
        return self._start.sub(rf"\g<0>{GUARD}", require_valid(text))

    def encode_guarded(self, text: str) -> list[int]:
        """`text` is a template's output. The parts that come from users have been guarded."""
        parts = [self._guard.sub("", part) for part in self._control.split(text)]
        whole: list[int] = self._library.encode("".join(parts), add_special_tokens=False).ids
        controls = set(self._controls.values())
        if [i for i in whole if i in controls] == [self._controls[part] for part in parts[1::2]]:
            return whole
        # Encoding in parts may treat the spaces beside a control token differently.
        return [
            token
            for i, part in enumerate(parts)
            for token in (
                [self._controls[part]]
                if i % 2
                else self._as_text(part, add_special_tokens=False).ids
            )
        ]

    def decode(self, ids: Sequence[int], skip_special_tokens: bool = False) -> str:
        return str(self._library.decode(ids, skip_special_tokens=skip_special_tokens))
