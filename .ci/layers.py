"""Checks that every include follows the layers, and that no two layers include each other.

A file may include its own folder, the public headers, and the folders that LAYERS lists for it.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PUBLIC = "include/limber"

SHARED = ["vm/base", "vm/format"]  # What both the compiler and the runtime stand on.
IR = ["compiler/ir", *SHARED]
OPERATORS = ["compiler/ops", *IR]
FRONT_END = ["compiler/frontend/common", *OPERATORS]
ANALYSES = ["compiler/analysis", *OPERATORS]
PASSES = ["compiler/passes/passes.h", "compiler/passes/common", *ANALYSES]
RUN = ["vm/run", "vm/expression", "vm/load", "vm/device", "vm/values", *SHARED]
SERVER = ["tools/server/protocol", "tools/server/options.h", "tools/common"]
SERVICE = ["tools/server/service", *SERVER]

# The longest name that contains a file is its layer.
LAYERS = {
    PUBLIC: [],
    "vm/base": [],
    "vm/values": ["vm/base"],
    "vm/format": ["vm/values", "vm/base"],
    "vm/device": ["vm/values", *SHARED],
    "vm/load": SHARED,
    "vm/expression": ["vm/values", "vm/base"],
    "vm/run": RUN,
    "vm/debug": RUN,
    "vm/api": RUN,
    "vm/cache": SHARED,
    "vm/generate": ["vm/cache", "vm/base"],  # A client of the VM.
    "builtins": ["vm/cache", "vm/values", *SHARED],
    "compiler/ir": SHARED,
    "compiler/ops": IR,
    "compiler/frontend/common": OPERATORS,
    "compiler/frontend/checkpoints": FRONT_END,
    "compiler/frontend/onnx": FRONT_END,
    "compiler/frontend/script": FRONT_END,
    "compiler/frontend/torch": FRONT_END,
    "compiler/analysis": OPERATORS,
    "compiler/schedule/cpu": ANALYSES,
    "compiler/schedule/gpu": ANALYSES,
    "compiler/codegen/bytecode": ANALYSES,
    "compiler/codegen/device": ANALYSES,
    "compiler/codegen/llvm": ["compiler/codegen/device", "vm/load", *ANALYSES],
    "compiler/evaluate": ["compiler/codegen/llvm", "vm/load", *ANALYSES],
    "compiler/passes/passes.h": IR,
    "compiler/passes/common": ANALYSES,
    "compiler/passes/prepare": PASSES,
    "compiler/passes/optimize": [
        "compiler/passes/prepare",
        "compiler/schedule",
        "compiler/evaluate",
        *PASSES,
    ],
    "compiler/passes/lower": ["compiler/schedule", *PASSES],
    "compiler": ["vm/load", *SHARED],  # The pipeline, which sees every part of the compiler.
    "compiler/api": ["compiler/pipeline.h", "vm/api", *RUN],  # It hands a program to the runtime.
    "tools/common": [],
    "tools/debugger": ["tools/common"],
    "tools/cli": ["tools/debugger", "tools/common"],
    "tools/server/options.h": [],
    "tools/server/protocol": SERVER,
    "tools/server/repository": SERVER,
    "tools/server/scheduling": ["tools/server/repository", *SERVER],
    "tools/server/service": ["tools/server/scheduling", "tools/server/repository", *SERVER],
    "tools/server/http": SERVICE,
    "tools/server/grpc": SERVICE,
    "tools/server": ["tools/common"],
    "python/native": ["tools/server/protocol"],
}
# Libraries that are slow to compile or to load, and the only folders that may use them.
LIBRARIES = {
    "llvm": ["compiler/codegen/llvm", "vm/load/llvm"],
    "llvm-c": ["compiler/codegen/llvm"],
    "grpcpp": ["tools/server/grpc"],
}


def is_within(path: Path, places: list[str]) -> bool:
    return any(path.is_relative_to(place) for place in places)


def sources() -> Iterator[Path]:
    for top in sorted({Path(layer).parts[0] for layer in LAYERS}):
        found = (path for path in (ROOT / top).rglob("*") if path.suffix in (".cc", ".h"))
        yield from sorted(path.relative_to(ROOT) for path in found)


def includes(source: Path) -> Iterator[Path]:
    text = (ROOT / source).read_text(encoding="utf-8")
    for name in re.findall(r'^#include ["<](.+)[">]', text, re.MULTILINE):
        yield Path("include", name) if name.startswith("limber/") else Path(name)


def layer_of(path: Path) -> str | None:
    return max((name for name in LAYERS if path.is_relative_to(name)), key=len, default=None)


def main() -> int:
    faults = []
    uses: dict[str, set[str]] = {layer: set() for layer in LAYERS}
    for source in sources():
        layer = layer_of(source)
        if layer is None:
            faults.append(f"{source} is in no layer")
            continue
        for header in includes(source):
            library, used = header.parts[0], layer_of(header)
            if library in LIBRARIES and not is_within(source, LIBRARIES[library]):
                faults.append(f"{source} may not use the library {library}")
            if used is not None and used != layer:
                uses[layer].add(used)
                if not is_within(header, [layer, PUBLIC, *LAYERS[layer]]):
                    faults.append(f"{source} includes {header}, which is not below it")
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as cycle:
        faults.append(f"these include each other: {', '.join(cycle.args[1][1:])}")
    print("\n".join(faults) or "layers: every include points down")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
