"""Finds a model on the disk, or else downloads it from the Hugging Face Hub."""

import contextlib
import json
import os
import re
from pathlib import Path

from limber._errors import NotFoundError

FOLDER_FILES = ["*.json", "model*.safetensors", "chat_template.jinja"]


def is_whole(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else []
    needed = {"config.json", "tokenizer.json", *(shards or ["model.safetensors"])}
    return all((folder / name).exists() for name in needed)


def model_within(folder: Path, pattern: str | None) -> Path | None:
    if pattern is None:
        return folder if is_whole(folder) else None
    return min((path for path in folder.rglob(pattern) if "mmproj" not in path.name), default=None)


def find_model(model: str | os.PathLike[str]) -> Path:
    """`model` is a path, `owner/name`, or for a GGUF file on the Hub, `owner/name:Q4_K_M`."""
    if os.path.exists(model):
        return Path(model)
    name = isinstance(model, str) and re.fullmatch(
        r"(\w[\w.-]*(?:/[\w.-]+)?)(?::([\w.-]+))?", model
    )
    if not name or name[1].endswith((".gguf", ".safetensors")):
        raise FileNotFoundError(f"there is no file or folder {os.fspath(model)}")

    from huggingface_hub import errors, snapshot_download  # It is slow to import.

    repository, tag = name.groups()
    pattern = tag and f"*{tag.removesuffix('.gguf')}*.gguf"
    with contextlib.suppress(errors.LocalEntryNotFoundError):
        if found := model_within(
            Path(snapshot_download(repository, local_files_only=True)), pattern
        ):
            return found
    try:
        folder = snapshot_download(repository, allow_patterns=pattern or FOLDER_FILES)
    except (errors.HfHubHTTPError, errors.LocalEntryNotFoundError) as error:
        raise NotFoundError(
            f"{model} is no file or folder, and the Hub did not give it: {error}"
        ) from None
    if found := model_within(Path(folder), pattern):
        return found
    lacking = (
        pattern or "safetensors, config.json or tokenizer.json; name a GGUF file as NAME:Q4_K_M"
    )
    raise NotFoundError(f"{repository} has no {lacking}")
