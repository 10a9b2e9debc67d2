"""Which tokens a request may choose next, as one bit for each."""

import functools
import json
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from limber._errors import InvalidArgumentError
from limber.text.requests import SamplingParams
from limber.text.tokenizer import Tokenizer

if TYPE_CHECKING:
    import llguidance  # It is slow to import, so that waits for the first schema.

# With free whitespace, a model can spend its whole reply on it.
JSON_STYLE: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}


class Mask(Protocol):
    def after(self, token: int | None) -> bytes:
        """Given the token that was just chosen, or None at the start."""


class FixedMask:
    def __init__(self, tokens: Sequence[int], size: int) -> None:
        if not all(0 <= token < size for token in tokens):
            raise InvalidArgumentError(f"allowed_token_ids must be from 0 to below {size}")
        bits = bytearray(-(-size // 32) * 4)
        for token in tokens:
            bits[token // 8] |= 1 << token % 8
        self._bits = bytes(bits)

    def after(self, token: int | None) -> bytes:
        return self._bits


class SchemaMask:
    def __init__(
        self, schema: Mapping[str, Any], tokenizer: "llguidance.LLTokenizer", size: int
    ) -> None:
        import llguidance

        try:
            grammar = llguidance.LLMatcher.grammar_from_json_schema(
                json.dumps(schema), overrides=JSON_STYLE
            )
        except ValueError as error:
            raise InvalidArgumentError(f"cannot follow the JSON schema: {error}") from None
        self._matcher = llguidance.LLMatcher(tokenizer, grammar, log_level=0)
        self._bytes = -(-size // 32) * 4

    def after(self, token: int | None) -> bytes:
        if token is not None:
            self._matcher.consume_token(token)
        bits = self._matcher.compute_bitmask()
        if self._matcher.is_error():
            raise InvalidArgumentError(
                f"cannot follow the JSON schema: {self._matcher.get_error()}"
            )
        return bits[: self._bytes].ljust(self._bytes, b"\0")


class PlainTokenizer:
    """For the text that a schema forces, in which a control token's name must stay text."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._trie = tokenizer.trie
        self.eos_token_id, self.bos_token_id = tokenizer.stop_ids[0], None
        self.tokens = [*map(tokenizer.token_bytes, range(self._trie.vocab_size))]
        self.special_token_ids = [*filter(self._trie.is_special_token, range(len(self.tokens)))]

    def __call__(self, text: str) -> list[int]:
        tokens = self._trie.tokenize_str(text)
        return (
            self._trie.greedy_tokenize(text)
            if any(map(self._trie.is_special_token, tokens))
            else tokens
        )


class Masks:
    def __init__(self, tokenizer: Tokenizer, size: int) -> None:
        self._tokenizer = tokenizer
        self.size = size  # Of the vocabulary.

    @functools.cached_property
    def _token_trie(self) -> "llguidance.LLTokenizer":
        import llguidance

        if not self._tokenizer.stop_ids:
            raise InvalidArgumentError("the model has no token with which to end its JSON")
        return llguidance.LLTokenizer(llguidance.TokenizerWrapper(PlainTokenizer(self._tokenizer)))

    def make(self, params: SamplingParams) -> Mask | None:
        if params.json_schema is None:
            return (
                None
                if params.allowed_token_ids is None
                else FixedMask(params.allowed_token_ids, self.size)
            )
        if params.allowed_token_ids is not None or params.ignore_eos:
            raise InvalidArgumentError("json_schema excludes allowed_token_ids and ignore_eos")
        return SchemaMask(params.json_schema, self._token_trie, self.size)
