"""Language models agree with transformers. `./dev test --generation` runs this."""

import json
import pydoc_data.topics
import sys

import llama_cpp
import numpy as np
import pytest
import torch
import transformers
from tiny_models import TinyModel

import limber

SIZES = {
    "vocab_size": 300,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 512,
    "pad_token_id": 0,
    "eos_token_id": 1,
}
ORIGINAL = {"original_max_position_embeddings": 128}
FACTORS = {"short_factor": [1, 1.2, 1.5, 2, 2.5, 3], "long_factor": [9] * 6}
CASES = {
    "llama": ("llama", {"attention_bias": True, "mlp_bias": True, "tie_word_embeddings": True}),
    "llama 3": (
        "llama",
        {
            "rope_parameters": {
                "rope_type": "llama3",
                "rope_theta": 5e4,
                "factor": 8.0,
                "low_freq_factor": 1.0,
                "high_freq_factor": 4.0,
                **ORIGINAL,
            }
        },
    ),
    "mistral": ("mistral", {"sliding_window": 20, "head_dim": 24}),
    "qwen2": ("qwen2", {"use_sliding_window": True, "sliding_window": 10, "max_window_layers": 1}),
    "qwen3": (
        "qwen3",
        {
            "head_dim": 32,
            "rope_parameters": {"rope_type": "yarn", "rope_theta": 1e4, "factor": 4.0, **ORIGINAL},
        },
    ),
    "gemma3": (
        "gemma3_text",
        {
            "head_dim": 32,
            "num_hidden_layers": 7,
            "sliding_window": 12,
            "query_pre_attn_scalar": 32,
            "final_logit_softcapping": 5.0,
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
        },
    ),
    "phi3": ("phi3", {"sliding_window": 30}),
    "phi3 long": (
        "phi3",
        {
            "partial_rotary_factor": 0.75,
            "rope_parameters": {"rope_type": "longrope", **FACTORS},
            **ORIGINAL,
        },
    ),
    "gpt2": ("gpt2", {"num_key_value_heads": 4, "bos_token_id": 1, "n_ctx": 512}),
}
TOKENS = np.random.default_rng(0).integers(0, 262, 100)
# Converts a folder that has no real tokenizer.
CONVERTER = """
import runpy, sys
sys.path.insert(0, sys.argv.pop(1))
import conversion.base
conversion.base.TextModel.prepare_metadata = conversion.base.ModelBase.prepare_metadata
runpy.run_path(sys.path[0] + "/convert_hf_to_gguf.py", run_name="__main__")
"""


def logits(path):
    return limber.compile(path, cache_dtype="float32")["main"](TOKENS).numpy()


@pytest.mark.parametrize("case", CASES)
def test_random_models_as_saved_and_as_llama_cpp_converts_them(case, tmp_path):
    kind, settings = CASES[case]
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(
        transformers.AutoConfig.for_model(kind, **SIZES | settings)
    ).eval()
    with torch.no_grad():
        for weights in model.parameters():
            weights += torch.randn_like(weights) / 8
        expected = model(torch.tensor(TOKENS[None])).logits[0].numpy()
    model.save_pretrained(tmp_path, max_shard_size="200KB")
    np.testing.assert_allclose(logits(tmp_path), expected, atol=2e-4)
    if case in ("mistral", "qwen2", "llama"):
        return  # GGUF files lose their windows, and llama.cpp's own models have no such biases.
    vocabulary = {"model": {"vocab": [""] * SIZES["vocab_size"]}, "added_tokens": []}
    (tmp_path / "tokenizer.json").write_text(json.dumps(vocabulary))  # Only its size is read.
    llama_cpp.execute(
        sys.executable,
        "-c",
        CONVERTER,
        llama_cpp.source(),
        tmp_path,
        "--outfile",
        tmp_path / "a.gguf",
        "--outtype",
        "f32",
    )
    np.testing.assert_allclose(logits(tmp_path / "a.gguf"), expected, atol=2e-4)


@pytest.mark.parametrize("kind", ["llama", "gemma3_text"])
def test_settings_in_their_earlier_form(kind, tmp_path):
    earlier = {
        "rope_theta": 5e4,
        "rope_scaling": {"rope_type": "linear", "factor": 2.0},
        "head_dim": 16,
    }
    if kind == "gemma3_text":
        earlier |= {"rope_local_base_freq": 100.0, "sliding_window_pattern": 2, "sliding_window": 7}
    folder = TinyModel(kind, intermediate_size=96, vocab_size=262, **earlier).save_folder(tmp_path)
    expected = transformers.AutoModelForCausalLM.from_pretrained(folder)(
        torch.tensor(TOKENS[None])
    ).logits[0]
    np.testing.assert_allclose(logits(folder), expected.detach(), atol=2e-4)


PROMPTS = [
    "The capital of France is",
    "def fibonacci(n):",
    "In 1969, " * 30,
    pydoc_data.topics.topics["assert"],
]


@pytest.mark.parametrize("name", ["HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"])
def test_greedy_tokens_in_float32(name):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    params = limber.SamplingParams(temperature=0, max_tokens=48)
    for result in limber.LLM(name, cache_dtype="float32").generate(PROMPTS, params):
        given = tokenizer(result.prompt, return_tensors="pt")
        expected = model.generate(**given, do_sample=False, max_new_tokens=48)[0].tolist()
        assert result.prompt_token_ids + result.outputs[0].token_ids == expected
        assert result.outputs[0].text == tokenizer.decode(
            result.outputs[0].token_ids, skip_special_tokens=True
        )


def test_a_gguf_file_s_vocabulary_and_template():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    llm, tokenizer = (
        limber.LLM(llama_cpp.gguf_file(name, "Q8_0")),
        # AutoTokenizer would replace the pre-tokenizer that the model was published with.
        transformers.PreTrainedTokenizerFast.from_pretrained(name),
    )
    for text in [*list(pydoc_data.topics.topics.values())[:20], "x  12345\t日本語 🙂 It's\r\n\n  "]:
        messages = [{"role": "user", "content": text}]
        assert (
            llm.chat_prompt(messages)["prompt_token_ids"]
            == tokenizer.apply_chat_template(messages, add_generation_prompt=True)["input_ids"]
        )
