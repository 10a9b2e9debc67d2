"""How the compiler's time and memory grow with the length of a function."""

from pathlib import Path

from engines import compile_cost, spread

SHORT, LONG = 2_000, 20_000
WIDTHS = (16, 24, 32, 40)

HEADER = """\
@R.function
def main[n](x0: R.Tensor((n, 16), "float32"), skip: R.Tensor((), "bool"), {weights}):
"""

# As in a deep model, layers repeat with a few different sizes. Each has a literal of its own, so
# that some kernels are shared and some are not.
LAYER = """\
    mean{i} = R.mean(x{i}, axis=[1], keepdims=True)
    centred{i} = x{i} - mean{i}
    projected{i} = R.matmul(centred{i}, w{width})
    active{i} = R.nn.gelu(projected{i})
    heads{i} = R.reshape(active{i}, (n, 2, {next} // 2))
    turned{i} = R.permute_dims(heads{i}, [1, 0, 2])
    keys{i} = R.permute_dims(heads{i}, [1, 2, 0])
    scores{i} = R.matmul(turned{i}, keys{i})
    weights{i} = R.nn.softmax(scores{i})
    mixed{i} = R.matmul(weights{i}, turned{i})
    back{i} = R.permute_dims(mixed{i}, [1, 0, 2])
    merged{i} = R.reshape(back{i}, (n, {next}))
    left{i} = R.strided_slice(merged{i}, [1], [0], [8])
    right{i} = R.strided_slice(active{i}, [1], [8], [{next}])
    joined{i} = R.concat([right{i}, left{i}], axis=1)
    rows{i} = T.int64()
    cast{i} = R.match_cast(joined{i}, R.Tensor((rows{i}, {next}), "float32"))
    if skip:
        chosen{i} = R.negative(cast{i})
    else:
        chosen{i} = cast{i} * {literal}
    x{following} = R.reshape(chosen{i}, (n, {next}))
"""
BINDINGS_PER_LAYER = 20


def write_script(path: Path, bindings: int) -> None:
    pairs = list(zip(WIDTHS, WIDTHS[1:] + WIDTHS[:1], strict=True))
    text = HEADER.format(
        weights=", ".join(f'w{a}: R.Tensor(({a}, {b}), "float32")' for a, b in pairs)
    )
    layers = bindings // BINDINGS_PER_LAYER
    for i in range(layers):
        width, following = pairs[i % len(pairs)]
        text += LAYER.format(i=i, following=i + 1, width=width, next=following, literal=i + 0.5)
    path.write_text(f"{text}    return x{layers}\n")


def measure_scale(folder: Path, rounds: int) -> None:
    print("Compiling one long function")
    print(f"{'bindings':20}{'CPU time, s':28}peak memory, MiB")
    samples = {}
    for bindings in (SHORT, LONG):
        script = folder / f"scale_{bindings}.py"
        write_script(script, bindings)
        samples[bindings] = [
            compile_cost(script, script.with_suffix(".lmb")) for _ in range(rounds)
        ]
    pairs = zip(samples[SHORT], samples[LONG], strict=True)
    ratios = [(long[0] / short[0], long[1] / short[1]) for short, long in pairs]
    for label, rows in [*samples.items(), ("ratio", ratios)]:
        seconds, memory = zip(*rows, strict=True)
        print(f"  {label:<18}{spread(seconds):28}{spread(memory, digits=1)}")
