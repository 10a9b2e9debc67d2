"""What applies to every test."""

import os

import huggingface_hub as hub
import pytest
import resident


@pytest.fixture(scope="session", autouse=True)
def residents_end_cleanly():
    yield
    resident.close_all()


@pytest.fixture(scope="session")
def unavailable():
    """Skips a test that lacks a download or a tool. In CI a skip would hide a loss, so it fails."""
    return pytest.fail if os.environ.get("CI") else pytest.skip


@pytest.fixture(scope="session")
def minilm(unavailable):
    """The path of MiniLM's ONNX file, in the hub's cache."""
    try:
        return hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    except OSError as error:
        unavailable(f"cannot download MiniLM: {error}")
