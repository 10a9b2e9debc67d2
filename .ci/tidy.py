"""Runs clang-tidy on the sources of a build folder, skipping those that have passed before.

A pass is remembered in the user's cache folder, under a hash of the file, the project headers that
it includes, the configuration and the tool's version.

Most of the tool's time goes on the headers of libraries, so the sources of a folder are checked
together, joined into one file. A batch that fails is halved until the files at fault stand alone.
That also parts two files whose private names collide.

Usage: tidy.py BUILD [FILE...]
"""

import collections
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

TOOL = "clang-tidy-19"
ROOT = Path(__file__).resolve().parent.parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "limber" / "tidy"


@functools.cache
def includes(path: Path, build: Path) -> list[Path]:
    names = re.findall(r'^#include "([^"]+)"', path.read_text(encoding="utf-8"), re.MULTILINE)
    folders = [ROOT, ROOT / "include", build / "generated"]
    return [folder / name for name in names for folder in folders if (folder / name).is_file()]


def fingerprint(source: Path, build: Path, settings: bytes) -> str:
    digest = hashlib.sha256(settings + bytes(source.relative_to(ROOT)))
    files = [source]
    for path in files:
        digest.update(path.read_bytes())
        files.extend(header for header in includes(path, build) if header not in files)
    return digest.hexdigest()


@dataclass(frozen=True)
class Batch:
    """Sources that compile with the same command."""

    command: tuple[str, ...]
    sources: list[Path]

    def run(self, build: Path) -> subprocess.CompletedProcess[str]:
        with tempfile.NamedTemporaryFile("w", suffix=self.sources[0].suffix, dir=build) as joined:
            # Any macro directive makes readability-duplicate-include forget the earlier includes.
            texts = (source.read_text(encoding="utf-8") for source in self.sources)
            joined.write("\n#undef NEXT_FILE\n".join(texts))
            joined.flush()
            checked = joined.name if len(self.sources) > 1 else str(self.sources[0])
            options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
            command = [TOOL, *options, checked, "--", *self.command[1:]]
            return subprocess.run(command, cwd=build, capture_output=True, text=True, check=False)

    def clean_sources(self, build: Path) -> list[Path]:
        done = self.run(build)
        if done.returncode == 0:
            return self.sources
        if len(self.sources) == 1:
            print(done.stdout or done.stderr, flush=True)
            return []
        middle = len(self.sources) // 2
        halves = self.sources[:middle], self.sources[middle:]
        return [path for half in halves for path in Batch(self.command, half).clean_sources(build)]


def read_commands(build: Path) -> dict[Path, tuple[str, ...]]:
    """The project's own sources, with their commands up to `-o OBJECT -c SOURCE`."""
    entries = json.loads((build / "compile_commands.json").read_text(encoding="utf-8"))
    commands = {Path(e["file"]).resolve(): tuple(shlex.split(e["command"])[:-4]) for e in entries}
    return {
        path: command
        for path, command in sorted(commands.items())
        if ROOT in path.parents and build not in path.parents and ".venv" not in path.parts
    }


def main() -> int:
    build, *chosen = (Path(argument).resolve() for argument in sys.argv[1:])
    commands = read_commands(build)
    version = subprocess.check_output([TOOL, "--version"]).splitlines()[0]
    settings = version + (ROOT / ".clang-tidy").read_bytes()
    stamps = {path: CACHE / fingerprint(path, build, settings) for path in chosen or commands}
    groups = collections.defaultdict(list)
    for path, stamp in stamps.items():
        if not stamp.exists():
            groups[path.parent, commands[path]].append(path)
    batches = [Batch(command, sources) for (_, command), sources in groups.items()]
    batches.sort(key=lambda batch: -len(batch.sources))
    CACHE.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for clean in pool.map(lambda batch: batch.clean_sources(build), batches):
            for path in clean:
                stamps[path].touch()
    passed = sum(stamp.exists() for stamp in stamps.values())
    print(f"clang-tidy: {passed} of {len(stamps)} files are clean")
    return 0 if passed == len(stamps) else 1


if __name__ == "__main__":
    sys.exit(main())
