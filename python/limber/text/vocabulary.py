"""Reads a model's tokenizer, chat template and special tokens, from a folder or a GGUF file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from limber import _native
from limber._errors import InvalidArgumentError

Json = dict[str, Any]


@dataclass
class Vocabulary:
    definition: str  # As in tokenizer.json.
    templates: dict[str, str]  # "default", and perhaps "tool_use".
    named_tokens: dict[str, str]  # For the template, such as bos_token.
    stop_ids: list[int]
    stop_names: list[str]  # More tokens that end a reply, if the vocabulary has them.


def read_text(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig")


def read_folder(folder: Path) -> Vocabulary:
    def settings(name: str) -> Json:
        return dict(json.loads(read_text(folder / name))) if (folder / name).exists() else {}

    config = settings("special_tokens_map.json") | settings("tokenizer_config.json")
    given = config.get("chat_template") or settings("chat_template.json").get("chat_template") or []
    if (folder / "chat_template.jinja").exists():
        given = read_text(folder / "chat_template.jinja")
    templates = (
        {"default": given}
        if isinstance(given, str)
        else {item["name"]: item["template"] for item in given}
    )
    named = {
        name: token["content"] if isinstance(token, dict) else token
        for name, token in config.items()
        if name.endswith("_token") and isinstance(token, str | dict)
    }
    stops: list[int] = []
    for name in ("generation_config.json", "config.json"):
        ids = settings(name).get("eos_token_id")
        stops += [ids] if isinstance(ids, int) else ids or []
    return Vocabulary(
        read_text(folder / "tokenizer.json"), templates, named, stops, [named.get("eos_token", "")]
    )


# GGUF's kinds of token.
NORMAL, UNKNOWN, CONTROL, USER_DEFINED = 1, 2, 3, 4
# Files often name only one of the tokens that end a reply.
TURN_ENDS = ["<|im_end|>", "<|eot_id|>", "<|end|>", "<end_of_turn>", "<|endoftext|>"]

CONTRACTIONS = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
LEAD, UPPER, LOWER = (
    r"[^\r\n\p{L}\p{N}]?",
    r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]",
    r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]",
)
GPT2_WORDS = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def plain_words(digits: str) -> str:
    return rf"{CONTRACTIONS}|{LEAD}\p{{L}}+|\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{SPACES}"


def cased_words(ending: str, digits: str) -> str:
    words = f"{LEAD}{UPPER}*{LOWER}+{ending}|{LEAD}{UPPER}+{LOWER}*{ending}"
    return rf"{words}|\p{{N}}{digits}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{SPACES}"


# A GGUF file only names the patterns that cut text into words. With them is whether a word that is
# itself a token skips the merges.
WORD_PATTERNS = {
    "gpt-2": ([GPT2_WORDS], False),
    "smollm": ([r"\p{N}", GPT2_WORDS], False),
    "llama-bpe": ([plain_words("{1,3}")], True),
    "dbrx": ([plain_words("{1,3}")], False),
    "smaug-bpe": ([plain_words("{1,3}")], False),
    "qwen2": ([plain_words("")], False),
    "deepseek-r1-qwen": ([plain_words("")], False),
    "gpt-4o": ([cased_words(f"{CONTRACTIONS}?", "{1,3}")], False),
    "tekken": ([cased_words("", "")], True),
}


def byte_pairs(keys: Json) -> Json:
    name = keys.get("pre", "gpt-2")
    if name not in WORD_PATTERNS:
        raise InvalidArgumentError(
            f"the pre-tokenizer {name!r} is not supported; Limber has {', '.join(WORD_PATTERNS)}"
        )
    patterns, keeps_words = WORD_PATTERNS[name]
    steps = [
        {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
        for pattern in patterns
    ]
    as_bytes = {
        "type": "ByteLevel",
        "add_prefix_space": False,
        "trim_offsets": False,
        "use_regex": False,
    }
    return {
        "normalizer": {"type": "NFC"} if "qwen" in name else None,
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [*steps, as_bytes]},
        "decoder": as_bytes,
        "model": {"merges": keys["merges"], "ignore_merges": keeps_words},
    }


def sentence_pieces(keys: Json) -> Json:
    """SentencePiece joins the two neighbours that make the piece with the best score."""
    pieces = zip(keys["tokens"], keys["scores"], keys["token_type"], strict=True)
    scores = {token: score for token, score, kind in pieces if kind == NORMAL}
    merges = [
        (token[:cut], token[cut:])
        for token in sorted(scores, key=lambda token: -scores[token])
        for cut in range(1, len(token))
        if token[:cut] in scores and token[cut:] in scores
    ]
    normalizers: list[Json] = [{"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]
    decoders: list[Json] = [
        {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
        {"type": "ByteFallback"},
        {"type": "Fuse"},
    ]
    if keys.get("add_space_prefix", True):
        normalizers.insert(0, {"type": "Prepend", "prepend": "▁"})
        decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    return {
        "normalizer": {"type": "Sequence", "normalizers": normalizers},
        "decoder": {"type": "Sequence", "decoders": decoders},
        "model": {"merges": merges, "byte_fallback": True},
    }


def starting_with(token: str, number: int) -> Json:
    parts = [{"SpecialToken": {"id": token, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    return {
        "type": "TemplateProcessing",
        "single": parts,
        "pair": [*parts, {"Sequence": {"id": "B", "type_id": 0}}],
        "special_tokens": {token: {"id": token, "ids": [number], "tokens": [token]}},
    }


def read_gguf(path: Path) -> Vocabulary:
    metadata = json.loads(_native.read_gguf_metadata(path))
    keys = {name.removeprefix("tokenizer.ggml."): value for name, value in metadata.items()}
    kind = keys.get("model")
    if kind not in ("gpt2", "llama"):
        raise InvalidArgumentError(
            f"the tokenizer {kind!r} is not supported; Limber has gpt2 and llama"
        )
    tokens = keys["tokens"]
    definition = {
        "version": "1.0",
        **(byte_pairs(keys) if kind == "gpt2" else sentence_pieces(keys)),
    }
    definition["model"] |= {"type": "BPE", "vocab": {token: i for i, token in enumerate(tokens)}}
    strips = kind == "llama" and keys.get("general.architecture") == "phi3"
    flags = {"single_word": False, "lstrip": False, "normalized": False}
    definition["added_tokens"] = [
        {
            "id": i,
            "content": tokens[i],
            "special": use != USER_DEFINED,
            "rstrip": strips and tokens[i].startswith("<|"),
            **flags,
        }
        for i, use in enumerate(keys["token_type"])
        if use in (UNKNOWN, CONTROL, USER_DEFINED)
    ]
    ids = {
        name: keys[f"{name}_token_id"]
        for name in ("bos", "eos", "eot", "eom")
        if f"{name}_token_id" in keys
    }
    if "bos" in ids and keys.get(
        "add_bos_token", kind == "llama" or keys.get("pre") in ("llama-bpe", "tekken")
    ):
        definition["post_processor"] = starting_with(tokens[ids["bos"]], ids["bos"])
    templates = {
        "default": keys.get("tokenizer.chat_template"),
        "tool_use": keys.get("tokenizer.chat_template.tool_use"),
    }
    return Vocabulary(
        json.dumps(definition),
        {name: text for name, text in templates.items() if text},
        {f"{name}_token": tokens[number] for name, number in ids.items()},
        [number for name, number in ids.items() if name != "bos"],
        TURN_ENDS,
    )


def read_vocabulary(path: Path) -> Vocabulary:
    try:
        if path.is_dir() or path.suffix == ".safetensors":
            return read_folder(path if path.is_dir() else path.parent)
        return read_gguf(path)
    except InvalidArgumentError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InvalidArgumentError(
            f"{path}: the tokenizer's settings are malformed: {error!r}"
        ) from None
