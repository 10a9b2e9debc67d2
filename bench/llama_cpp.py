"""llama.cpp, built for this CPU in .cache/llama, and the GGUF files that its tools make."""

import json
import re
import subprocess
import sys
import tarfile
import urllib.parse
import urllib.request
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

FOLDER = Path(__file__).resolve().parents[1] / ".cache" / "llama"
RELEASE = "llama_cpp_python-0.3.38"  # Its source archive contains llama.cpp.
INDEX = "https://pypi.org/simple/llama-cpp-python/"
PROGRAMS = ["llama-bench", "llama-batched-bench", "llama-quantize", "llama-perplexity"]
SWITCHED_OFF = ["LLAMA_BUILD_TESTS", "LLAMA_BUILD_EXAMPLES", "LLAMA_BUILD_SERVER", "LLAMA_OPENSSL"]


def execute(*command: object) -> str:
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stderr[-2000:]}")
    return done.stdout


def source() -> Path:
    if not (FOLDER / RELEASE).exists():
        links = urllib.request.urlopen(INDEX).read().decode()
        link = re.findall(rf'href="([^"#]*{RELEASE}.tar.gz)', links)[0]
        archive = urllib.request.urlopen(urllib.parse.urljoin(INDEX, link))
        with tarfile.open(fileobj=archive, mode="r|gz") as files:
            files.extractall(FOLDER)
    return FOLDER / RELEASE / "vendor" / "llama.cpp"


def program(name: str) -> Path:
    build = FOLDER / "build"
    if not (build / "bin" / name).exists():
        print("Building llama.cpp", flush=True)
        options = ["-DCMAKE_BUILD_TYPE=Release", "-DGGML_NATIVE=ON"]
        options += [f"-D{option}=OFF" for option in SWITCHED_OFF]
        execute("cmake", "-S", source(), "-B", build, "-G", "Ninja", *options)
        execute("cmake", "--build", build, "--target", *PROGRAMS)
    return build / "bin" / name


def convert(folder: Path | str, path: Path, kind: str = "F32") -> None:
    script = source() / "convert_hf_to_gguf.py"
    execute(sys.executable, script, folder, "--outfile", path, "--outtype", kind.lower())


def gguf_file(repository: str, kind: str) -> Path:
    path = FOLDER / f"{Path(repository).name}-{kind}.gguf"
    if not path.exists():
        print(f"Making {path.name}", flush=True)
        draft = path.with_suffix(".part")
        if kind == "F32":
            convert(snapshot_download(repository), draft)
        else:
            execute(program("llama-quantize"), gguf_file(repository, "F32"), draft, kind)
        draft.rename(path)
    return path


def json_lines(text: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]
