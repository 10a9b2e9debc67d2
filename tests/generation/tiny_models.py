"""Small language models with random weights, as folders and GGUF files, and their logits in NumPy.

As a program, it writes seeds for the fuzzers into the given folder.
"""

import json
import re
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np

CONTROLS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
GGUF_NAMES = {
    "embed_tokens|wte": "token_embd",
    "wpe": "position_embd",
    "lm_head": "output",
    "^norm|ln_f": "output_norm",
    "^(layers|h)(?=\\.)": "blk",
    "input_layernorm|ln_1": "attn_norm",
    "pre_feedforward_layernorm|post_attention_layernorm|ln_2": "ffn_norm",
    "post_feedforward_layernorm": "post_ffw_norm",
    "self_attn.o_proj|attn.c_proj": "attn_output",
    r"self_attn.(\w+)_proj": r"attn_\1",
    "self_attn.(?=._norm)": "attn_",
    "attn.c_attn": "attn_qkv",
    "mlp.(gate_up_proj|c_fc)": "ffn_up",
    "mlp.c_proj": "ffn_down",
    r"mlp.(\w+)_proj": r"ffn_\1",
}
# Where each type's blocks have float16 scales.
HALVES = {
    "Q4_1": [0, 2],
    "Q5_1": [0, 2],
    "Q4_K": [0, 2],
    "Q5_K": [0, 2],
    "Q2_K": [80, 82],
    "Q3_K": [108],
    "Q6_K": [208],
}
GROUPS = {"Q2_K": 16, "Q3_K": 16, "Q6_K": 16}


def byte_tokens():
    """As byte-level BPE writes each byte."""
    plain = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = iter(range(256, 512))
    return [chr(byte if byte in plain else next(others)) for byte in range(256)]


TOKENS = [*CONTROLS, *byte_tokens(), "Ġt", "he", "Ġthe"]
MERGES = ["Ġ t", "h e", "Ġt he"]


def tokenizer_json():
    step = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {
        "version": "1.0",
        "added_tokens": [
            {"id": i, "content": text, "special": True, **flags} for i, text in enumerate(CONTROLS)
        ],
        "pre_tokenizer": step,
        "decoder": step,
        "model": {
            "type": "BPE",
            "vocab": {text: i for i, text in enumerate(TOKENS)},
            "merges": MERGES,
        },
    }


def safetensors(tensors):
    header, data = {}, b""
    for name, array in tensors.items():
        ends = [len(data), len(data) + array.nbytes]
        header[name] = {
            "dtype": f"F{8 * array.itemsize}",
            "shape": array.shape,
            "data_offsets": ends,
        }
        data += array.tobytes()
    text = json.dumps(header, separators=(",", ":")).encode()
    return len(text).to_bytes(8, "little") + text + data


class TinyModel:
    """`kind` is a model_type. `types` gives the GGUF types of its matrices, in turn."""

    def __init__(
        self, kind="llama", width=48, heads=4, layers=2, types=(), vocabulary=None, **settings
    ):
        self.kind, self.width, self.heads, self.layers = kind, width, heads, layers
        self.key_heads = heads if kind == "gpt2" else max(heads // 2, 1)
        self.head_size = settings.get("head_dim", width // heads)
        self.window = settings.get("sliding_window", 0)
        self.random = np.random.default_rng(0)
        self.types, self.weights, self.blocks = [*types], {}, {}
        self.config = {
            "model_type": kind,
            "eos_token_id": 2,
            "tie_word_embeddings": kind != "qwen2",
        } | settings
        self.context = self.config.setdefault("max_position_embeddings", 512)
        self.config |= (
            {"n_embd": width, "n_head": heads, "n_layer": layers, "n_positions": self.context}
            if kind == "gpt2"
            else {
                "hidden_size": width,
                "num_attention_heads": heads,
                "num_key_value_heads": self.key_heads,
                "num_hidden_layers": layers,
                "rms_norm_eps": 1e-5,
            }
        )
        self.add("wte" if kind == "gpt2" else "embed_tokens", vocabulary or len(TOKENS), width)
        if kind == "gpt2":
            self.add("wpe", self.context, width)
        if kind == "qwen2":
            self.add("lm_head", len(TOKENS), width)
        self.add("ln_f" if kind == "gpt2" else "norm", width)
        for layer in range(layers):
            for name, shape in self.layer_shapes().items():
                self.add(f"{'h' if kind == 'gpt2' else 'layers'}.{layer}.{name}", *shape)

    def layer_shapes(self):
        width, queries, keys = (
            self.width,
            self.heads * self.head_size,
            self.key_heads * self.head_size,
        )
        if self.kind == "gpt2":
            return {
                "ln_1": [width],
                "ln_2": [width],
                "attn.c_attn": [width, 3 * width],
                "attn.c_proj": [width, width],
                "mlp.c_fc": [width, 2 * width],
                "mlp.c_proj": [2 * width, width],
            }
        shapes = {
            "input_layernorm": [width],
            "post_attention_layernorm": [width],
            "self_attn.o_proj": [width, queries],
            "mlp.down_proj": [width, 2 * width],
        }
        if self.kind == "phi3":
            return shapes | {
                "self_attn.qkv_proj": [queries + 2 * keys, width],
                "mlp.gate_up_proj": [4 * width, width],
            }
        shapes |= {f"self_attn.{x}_proj": [queries if x == "q" else keys, width] for x in "qkv"}
        shapes |= {f"mlp.{x}_proj": [2 * width, width] for x in ("gate", "up")}
        if self.kind in ("qwen3", "gemma3_text"):
            shapes |= {f"self_attn.{x}_norm": [self.head_size] for x in "qk"}
        if self.kind == "gemma3_text":
            shapes |= {f"{x}_feedforward_layernorm": [width] for x in ("pre", "post")}
        return shapes

    def add(self, name, *shape):
        values = self.random.standard_normal(shape, np.float32)
        is_centred = len(shape) == 2 or self.kind == "gemma3_text"
        self.weights[f"{name}.weight"] = values / np.float32(np.sqrt(shape[-1])) + np.float32(
            not is_centred
        )
        if len(shape) == 2 and self.types:
            self.types.append(self.types.pop(0))
            self.quantize(f"{name}.weight", self.types[-1])
        if (self.kind == "gpt2" and name not in ("wte", "wpe")) or (
            self.kind == "qwen2" and re.search("[qkv]_proj", name)
        ):
            self.weights[f"{name}.bias"] = (
                self.random.standard_normal(shape[-1 if self.kind == "gpt2" else 0], np.float32) / 4
            )

    def quantize(self, name, type_name):
        """Random blocks, with scales that give about the size of the weights."""
        kind, given = gguf.GGMLQuantizationType[type_name], self.weights[name]
        if type_name in ("F32", "F16", "BF16"):
            data = gguf.quantize(given, kind)
        else:
            size, length = gguf.GGML_QUANT_SIZES[kind]
            blocks = self.random.integers(0, 256, (given.size // size, length), np.uint8)
            halves = [blocks[:, at : at + 2].view(np.float16) for at in HALVES.get(type_name, [0])]
            signs = self.random.choice([-1, 1], (len(blocks), 1))
            for half in halves:
                half[:] = self.random.uniform(1, 2, half.shape) * signs
            data = blocks.reshape(len(given), -1)
            scale = given.std() / gguf.dequantize(data, kind).std()
            for half in halves:
                half *= np.float32(scale)
        self.blocks[name] = data, kind
        self.weights[name] = gguf.dequantize(data, kind).reshape(given.shape)

    def save_folder(self, folder, shards=1):
        folder.mkdir(exist_ok=True)
        prefix = "transformer." if self.kind == "gpt2" else "model."
        items = [
            (name if "lm_head" in name else prefix + name, array)
            for name, array in self.weights.items()
        ]
        files = {
            "model.safetensors" if shards == 1 else f"model-{i}.safetensors": dict(items[i::shards])
            for i in range(shards)
        }
        texts = {
            "config.json": self.config,
            "tokenizer.json": tokenizer_json(),
            "tokenizer_config.json": {"chat_template": TEMPLATE, "eos_token": CONTROLS[2]},
        }
        if shards > 1:
            texts["model.safetensors.index.json"] = {
                "weight_map": {name: file for file in files for name in files[file]}
            }
        for name, tensors in files.items():
            (folder / name).write_bytes(safetensors(tensors))
        for name, content in texts.items():
            (folder / name).write_text(json.dumps(content))
        return folder

    def as_in_gguf(self, name):
        data, kind = self.blocks.get(name, (self.weights[name], None))
        if self.kind == "llama" and re.search("[qk]_proj", name):
            data = (
                data.reshape(-1, 2, self.head_size // 2, data.shape[1])
                .swapaxes(1, 2)
                .reshape(data.shape)
            )
        if self.kind == "gpt2" and ".c_" in name:
            data = data.T
        if self.kind == "gemma3_text":
            data, name = (
                data + 1 if "norm" in name else data,
                name.replace("post_attention_layernorm", "post_attention_norm"),
            )
        for pattern, replacement in GGUF_NAMES.items():
            name = re.sub(pattern, replacement, name)
        return name, np.ascontiguousarray(data), None, kind

    def save_gguf(self, path, write_vocabulary=None, **options):
        writer = gguf.GGUFWriter(path, self.kind.removesuffix("_text"), **options)
        writer.add_block_count(self.layers)
        writer.add_embedding_length(self.width)
        writer.add_context_length(self.context)
        writer.add_head_count(self.heads)
        writer.add_head_count_kv(self.key_heads)
        writer.add_key_length(self.head_size)
        writer.add_layer_norm_rms_eps(1e-5)
        writer.add_sliding_window(self.window)
        (write_vocabulary or write_byte_pairs)(writer)
        for name in self.weights:
            writer.add_tensor(*self.as_in_gguf(name))
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
        writer.close()
        return path

    def linear(self, name, x):
        weights = self.weights[f"{name}.weight"]
        _, kind = self.blocks.get(f"{name}.weight", (None, None))
        if kind is not None and "Q" in kind.name:
            blocks = x.reshape(len(x), -1, GROUPS.get(kind.name, 32))
            scale = np.abs(blocks).max(-1, keepdims=True) / 127 + 1e-30
            x = (np.round(blocks / scale) * scale).reshape(x.shape)
        return x @ (weights if ".c_" in name else weights.T) + self.weights.get(f"{name}.bias", 0)

    def norm(self, name, x):
        x = x - x.mean(-1, keepdims=True) * (self.kind == "gpt2")
        scale = self.weights[f"{name}.weight"] + (self.kind == "gemma3_text")
        return x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-5) * scale + self.weights.get(
            f"{name}.bias", 0
        )

    def attend(self, query, key, value, window):
        key, value = (x.repeat(self.heads // self.key_heads, 1) for x in (key, value))
        scores = np.einsum("qhd,khd->hqk", query, key) / np.sqrt(self.head_size)
        age = np.subtract.outer(*[np.arange(len(query))] * 2)
        weights = np.exp(scores) * ((age >= 0) & (age < (window or len(query))))
        return np.einsum("hqk,khd->qhd", weights / weights.sum(-1, keepdims=True), value).reshape(
            len(query), -1
        )

    def rotate(self, x, base):
        angles = np.arange(len(x))[:, None, None] * base ** -(
            np.arange(0, self.head_size, 2) / self.head_size
        )
        turned = np.exp(1j * angles) * (
            x[..., : self.head_size // 2] + 1j * x[..., self.head_size // 2 :]
        )
        return np.concatenate([turned.real, turned.imag], -1)

    def activate(self, x):
        if self.kind in ("gpt2", "gemma3_text"):
            return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))
        return x / (1 + np.exp(-x))

    def gpt2_layer(self, at, x):
        heads = np.split(
            self.linear(at + "attn.c_attn", self.norm(at + "ln_1", x)).reshape(
                len(x), -1, self.head_size
            ),
            3,
            1,
        )
        x = x + self.linear(at + "attn.c_proj", self.attend(*heads, 0))
        return x + self.linear(
            at + "mlp.c_proj",
            self.activate(self.linear(at + "mlp.c_fc", self.norm(at + "ln_2", x))),
        )

    def llama_layer(self, at, x, is_global):
        def project(group, names, given):
            fused = f"{at}{group}.{'qkv' if group == 'self_attn' else 'gate_up'}_proj"
            each = (
                [fused] if self.kind == "phi3" else [f"{at}{group}.{name}_proj" for name in names]
            )
            return np.concatenate([self.linear(name, given) for name in each], -1)

        def norm_if_any(name, given):
            return self.norm(at + name, given) if f"{at}{name}.weight" in self.weights else given

        is_gemma = self.kind == "gemma3_text"
        heads = project("self_attn", "qkv", self.norm(at + "input_layernorm", x)).reshape(
            len(x), -1, self.head_size
        )
        query, key, value = np.split(heads, [self.heads, self.heads + self.key_heads], 1)
        query, key = (
            self.rotate(norm_if_any(f"self_attn.{name}_norm", y), 1e6 if is_global else 1e4)
            for name, y in (("q", query), ("k", key))
        )
        change = self.linear(
            at + "self_attn.o_proj", self.attend(query, key, value, 0 if is_global else self.window)
        )
        x = x + (self.norm(at + "post_attention_layernorm", change) if is_gemma else change)
        normed = self.norm(
            at + ("pre_feedforward_layernorm" if is_gemma else "post_attention_layernorm"), x
        )
        gate, up = np.split(project("mlp", ["gate", "up"], normed), 2, -1)
        return x + norm_if_any(
            "post_feedforward_layernorm",
            self.linear(at + "mlp.down_proj", self.activate(gate) * up),
        )

    def logits(self, tokens):
        if self.kind == "gpt2":
            x = (
                self.weights["wte.weight"][tokens].astype(float)
                + self.weights["wpe.weight"][: len(tokens)]
            )
            for layer in range(self.layers):
                x = self.gpt2_layer(f"h.{layer}.", x)
            return self.linear("wte", self.norm("ln_f", x))
        is_gemma = self.kind == "gemma3_text"
        x = self.weights["embed_tokens.weight"][tokens] * np.sqrt(self.width if is_gemma else 1)
        for layer in range(self.layers):
            x = self.llama_layer(f"layers.{layer}.", x, is_gemma and layer % 6 == 5)
        return self.linear(
            "lm_head" if self.kind == "qwen2" else "embed_tokens", self.norm("norm", x)
        )


def write_byte_pairs(writer):
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(TOKENS)
    writer.add_token_types([3 if token in CONTROLS else 1 for token in TOKENS])
    writer.add_token_merges(MERGES)
    writer.add_eos_token_id(2)
    writer.add_chat_template(TEMPLATE)


def write_seeds(corpus):
    for target in ("gguf", "safetensors"):
        (corpus / target).mkdir(parents=True, exist_ok=True)
    scalings = [
        {"rope_type": kind, "factor": 2, "original_max_position_embeddings": 2, "short_factor": [1]}
        for kind in ("linear", "llama3", "yarn", "longrope", "default", "default")
    ]
    for kind, scaling in zip(
        ["llama", "qwen2", "qwen3", "gemma3_text", "phi3", "gpt2"], scalings, strict=True
    ):
        model = TinyModel(
            kind,
            4,
            2,
            1,
            vocabulary=2,
            max_position_embeddings=4,
            rope_scaling=scaling,
            **{"head_dim": 2} if kind != "gpt2" else {},
        )
        if kind == "qwen2":
            model.add("lm_head", 2, 4)
        model.save_gguf(
            corpus / "gguf" / f"seed-{kind}", lambda writer: writer.add_token_list(["a", "b"])
        )
        with tempfile.TemporaryDirectory() as scratch:
            folder = model.save_folder(Path(scratch))
            parts = [(folder / name).read_bytes() for name in ("config.json", "model.safetensors")]
        (corpus / "safetensors" / f"seed-{kind}").write_bytes(b"\0".join(parts))
    TinyModel("llama", 32, 2, 1, ["Q4_0", "Q5_1"], 2).save_gguf(
        corpus / "gguf" / "seed-blocks", lambda writer: None
    )


if __name__ == "__main__":
    write_seeds(Path(sys.argv[1]))
