"""Models that several tests share. Each is compiled once, into a cache of the whole run."""

import os

import huggingface_hub as hub
import pytest
from tiny_models import TinyModel

import limber


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("generation")


@pytest.fixture(scope="module", autouse=True)
def module_cache(shared_folder):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIMBER_CACHE", os.fspath(shared_folder / "cache"))
        yield


@pytest.fixture(scope="session")
def tiny_gguf(shared_folder):
    return TinyModel(max_position_embeddings=4096).save_gguf(shared_folder / "tiny.gguf")


@pytest.fixture(scope="module")
def llm(tiny_gguf, module_cache):
    return limber.LLM(tiny_gguf)


@pytest.fixture(scope="session")
def smollm2(unavailable):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    try:
        hub.snapshot_download(name, allow_patterns=["*.json", "model.safetensors"])
    except OSError as error:
        unavailable(f"cannot download SmolLM2: {error}")
    return name
