"""Checkpoints give the logits of a NumPy model, and broken ones give errors that name the cause.

check_transformers.py compares the architectures with their makers' own code.
"""

import json
import subprocess

import numpy as np
import pytest
import resident
from tiny_models import TinyModel

import limber

ARCHITECTURES = {
    "llama": {},
    "qwen2": {},
    "qwen3": {"head_dim": 32},
    "gemma3_text": {"layers": 6, "sliding_window": 5, "head_dim": 16, "query_pre_attn_scalar": 16},
    "phi3": {"sliding_window": 9},
    "gpt2": {"width": 36},
}
TOKENS = np.random.default_rng(1).integers(0, 260, 70)


def logits(path, tokens, folder, *options):
    np.save(folder / "tokens.npy", tokens)
    resident.limber(
        "run", path, "--input", folder / "tokens.npy", "--output", folder / "out.npz", *options
    )
    return np.load(folder / "out.npz")["result_0"]


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_architectures_in_both_formats(kind, tmp_path):
    model = TinyModel(kind, **ARCHITECTURES[kind])
    expected = model.logits(TOKENS)
    folder = model.save_folder(tmp_path / "model", shards=3)
    np.testing.assert_allclose(
        logits(folder, TOKENS, tmp_path, "--cache-dtype=float32"), expected, atol=1e-4
    )
    file = model.save_gguf(tmp_path / "model.gguf")
    np.testing.assert_allclose(
        logits(file, TOKENS[:11], tmp_path, "--reference"), expected[:11], atol=1e-2
    )


@pytest.mark.parametrize(
    "types",
    [
        ["Q6_K", "Q4_K", "Q5_K", "Q2_K", "Q3_K", "Q4_K", "Q6_K", "Q4_K"],
        ["Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "F16", "BF16", "IQ4_NL"],
    ],
    ids=["K", "plain"],
)
def test_quantised_types_are_right_and_stay_narrow(types, tmp_path):
    model = TinyModel(width=256, layers=1, types=types, vocabulary=4096)
    file, module = model.save_gguf(tmp_path / "model.gguf"), tmp_path / "model.lmb"
    resident.limber("compile", file, "-o", module, "--cache-dtype=float32")
    error = np.abs(logits(module, TOKENS, tmp_path) - model.logits(TOKENS)).max(axis=1)
    # Most rows round every element of the data as NumPy does.
    assert np.median(error) < 1e-4 and error.max() < 0.05
    stored = int(resident.limber("inspect", module).split(" tensors, ")[1].split()[0])
    assert stored < 1.04 * file.stat().st_size


def test_a_split_file_and_rounding_a_folder(tmp_path):
    model = TinyModel(width=128)
    model.save_gguf(tmp_path / "model.gguf", split_max_tensors=9)
    first, second, _ = sorted(tmp_path.glob("*.gguf"))
    expected = model.logits(TOKENS[:2])
    np.testing.assert_allclose(
        logits(first, TOKENS[:2], tmp_path, "--reference"), expected, atol=1e-2
    )
    assert "-00001-of-00003.gguf" in resident.limber("inspect", second, status=1)
    rounded = logits(model.save_folder(tmp_path / "model"), TOKENS[:2], tmp_path, "--quantize=int8")
    assert 1e-2 < np.abs(rounded - expected).max() < 0.2


def test_a_checkpoint_prints_as_a_script_that_runs(tmp_path):
    model = TinyModel(width=32, layers=1, types=["Q5_0"])
    file = model.save_gguf(tmp_path / "model.gguf")
    (tmp_path / "model.py").write_text(resident.limber("opt", file, "--passes", ""))
    results = [
        logits(path, TOKENS[:3], tmp_path, "--reference") for path in (file, tmp_path / "model.py")
    ]
    np.testing.assert_array_equal(*results)


def test_the_debugger_stops_at_a_layer(tiny_gguf, tmp_path):
    np.save(tmp_path / "tokens.npy", TOKENS[:3])
    commands = "break blk.1.ffn_up\nrun\nprint blk.1.attention\n"
    done = subprocess.run(
        [resident.LIMBER, "debug", tiny_gguf, "--input", tmp_path / "tokens.npy"],
        input=commands,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0 and "(3, 48)" in done.stdout, done.stdout + done.stderr


def test_a_changed_file_is_compiled_again(tmp_path):
    model = TinyModel(layers=1)
    params = limber.SamplingParams(max_tokens=1, temperature=0)
    for _ in range(2):
        output = (
            limber.LLM(model.save_folder(tmp_path))
            .generate({"prompt_token_ids": [5]}, params)[0]
            .outputs[0]
        )
        assert output.token_ids == [model.logits([5]).argmax()]
        model.weights["norm.weight"] *= -1


def replaced(old, new):
    return lambda data: data.replace(old, new, 1)


def with_type(number):
    def change(data):
        at = data.index(b"blk.0.ffn_up.weight") + len("blk.0.ffn_up.weight") + 4 + 2 * 8
        return data[:at] + bytes([number]) + data[at + 1 :]

    return change


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data[:-100], "cut short"),
        (lambda data: data[:200], "cut short"),
        (lambda data: b"", "cut short"),
        (replaced(b"GGUF\3", b"GGUF\7"), "version is 7"),
        (replaced(b"GGUF", b"<htm"), "not a GGUF file"),
        (replaced(b"llama", b"mamba"), 'architecture "mamba" is not supported; Limber has llama'),
        (replaced(b"blk.1.attn_v", b"blk.1.attn_w"), "blk.1.attn_v.weight is missing"),
        (replaced(b"blk.1.attn_v", b"blk.1.attn_k"), "two tensors named blk.1.attn_k"),
        (replaced(b"block_count", b"block_coun_"), "llama.block_count is missing"),
        (with_type(17), "blk.0.ffn_up.weight has the type IQ2_XS"),
        (with_type(2), "not whole blocks of Q4_0"),
    ],
)
def test_broken_gguf_files(change, words, tiny_gguf, tmp_path):
    (tmp_path / "broken.gguf").write_bytes(change(tiny_gguf.read_bytes()))
    with pytest.raises(limber.CompileError, match=f"broken.gguf: .*{words}"):
        limber.LLM(tmp_path / "broken.gguf")


def with_settings(**settings):
    return lambda data: json.dumps(json.loads(data) | settings).encode()


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("model.safetensors", lambda data: data[:-1], "model.safetensors: the file is cut short"),
        ("model.safetensors", lambda data: b"version https://git-lfs", "Git LFS"),
        ("model.safetensors", replaced(b"F32", b"I32"), "has the type I32"),
        ("model.safetensors", replaced(b"F32", b"F16"), "which is not F16"),
        ("model.safetensors", replaced(b"shape", b"shade"), "model.safetensors is malformed"),
        ("config.json", lambda data: data[:-1], "config.json is malformed"),
        (
            "config.json",
            with_settings(hidden_size=64),
            r"is \(262, 48\), but the settings make it \(any, 64\)",
        ),
        (
            "config.json",
            with_settings(num_hidden_layers=2**31 - 1),
            "layers.2.input_layernorm.weight is missing",
        ),
        (
            "config.json",
            with_settings(num_attention_heads="4"),
            "num_attention_heads must be a number",
        ),
        ("config.json", with_settings(rope_scaling={"rope_type": "spiral"}), "spiral"),
        ("config.json", with_settings(num_hidden_layers=1), "weights for more"),
        ("config.json", with_settings(quantization_config={}), "quantised in a format"),
    ],
)
def test_broken_folders(name, change, words, tmp_path):
    file = TinyModel().save_folder(tmp_path) / name
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(limber.CompileError, match=words):
        limber.compile(tmp_path)


def test_settings_may_have_a_byte_order_mark(tmp_path):
    folder = TinyModel(layers=1).save_folder(tmp_path / "model")
    clean = resident.limber("opt", folder, "--passes", "")
    (folder / "config.json").write_bytes(
        b"\xef\xbb\xbf" + (folder / "config.json").read_bytes() + b"\r\n"
    )
    assert resident.limber("opt", folder / "model.safetensors", "--passes", "") == clean


def test_a_named_file_is_read_in_place_of_the_usual_one(tmp_path):
    folder = TinyModel(layers=1).save_folder(tmp_path)
    clean = resident.limber("opt", folder, "--passes", "")
    (folder / "model.safetensors").rename(folder / "tuned.safetensors")
    (folder / "model.safetensors").write_bytes(b"other")
    assert resident.limber("opt", folder / "tuned.safetensors", "--passes", "") == clean
