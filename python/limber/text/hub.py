"""Finds a model on the disk, or else downloads it from the Hugging Face Hub."""

import contextlib
import json
import os
import re
from pathlib import Path

from limber._errors import InvalidArgumentError, NotFoundError

FOLDER_FILES = ["*.json", "model*.safetensors", "chat_template.jinja"]


def is_whole(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else []
    needed = {"config.json", "tokenizer.json", *(shards or ["model.safetensors"])}
    return all((folder / name).exists() for name in needed)


def gguf_patterns(tag: str) -> list[str]:
    spelling = "".join(f"[{letter.lower()}{letter.upper()}]" for letter in tag)
    return [
        f"{start}{spelling}{part}.gguf"
        for start in ("", "*[-._/]")
        for part in ("", "-?????-of-?????")
    ]


def gguf_within(folder: Path, tag: str) -> Path | None:
    """The file whose name ends with the tag, or its first part if all the parts are there."""
    ending = rf"(?:^|[-._]){re.escape(tag)}(?:-00001-of-(\d{{5}}))?\.gguf$"
    for path in sorted(folder.rglob("*.gguf")):
        if "mmproj" in path.name or not (found := re.search(ending, path.name, re.IGNORECASE)):
            continue
        parts = range(2, int(found[1] or 1) + 1)
        if all(
            path.with_name(path.name.replace("-00001-of-", f"-{i:05}-of-")).exists() for i in parts
        ):
            return path
    return None


def model_within(folder: Path, tag: str | None) -> Path | None:
    if tag is not None:
        return gguf_within(folder, tag)
    return folder if is_whole(folder) else None


def find_model(model: str | os.PathLike[str]) -> Path:
    """`model` is a path, `owner/name`, or for a GGUF file on the Hub, `owner/name:Q4_K_M`."""
    if os.fspath(model).endswith(".lmb"):
        raise InvalidArgumentError(
            "a compiled module has no tokenizer; give the GGUF file or the folder"
        )
    if os.path.exists(model):
        return Path(model)
    name = isinstance(model, str) and re.fullmatch(
        r"(\w[\w.-]*(?:/[\w.-]+)?)(?::([\w.-]+))?", model
    )
    if not name or name[1].endswith((".gguf", ".safetensors")):
        raise FileNotFoundError(f"there is no file or folder {os.fspath(model)}")

    from huggingface_hub import errors, snapshot_download  # It is slow to import.

    repository, tag = name.groups()
    tag = tag and tag.removesuffix(".gguf")
    with contextlib.suppress(errors.LocalEntryNotFoundError):
        found = model_within(Path(snapshot_download(repository, local_files_only=True)), tag)
        # Without these settings, the download may have been cut short.
        if found and (tag or (found / "tokenizer_config.json").exists()):
            return found
    try:
        folder = snapshot_download(
            repository, allow_patterns=gguf_patterns(tag) if tag else FOLDER_FILES
        )
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        raise NotFoundError(
            f"{model} is no file or folder, and the Hub did not give it: {error}"
        ) from None
    if found := model_within(Path(folder), tag):
        return found
    if tag:
        raise NotFoundError(f"{repository} has no GGUF file whose name ends with {tag}")
    raise NotFoundError(
        f"{repository} lacks safetensors, config.json or tokenizer.json; "
        "name a GGUF file as NAME:Q4_K_M"
    )
