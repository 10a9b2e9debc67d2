"""Builds the self-contained wheel into dist/, on Debian 12: `./dev wheel`.

Debian supplies the compiler and the static libraries. conda-forge supplies an old glibc to link
against, and the Pythons. The stable ABI starts at 3.12, so the two versions before it each get an
extension of their own, in the same wheel.
"""

import platform
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUNDLE = ROOT / ".cache" / "wheel"
GLIBC = "2.28"
PYTHONS = ["3.10", "3.11", "3.12"]
MACHINE = platform.machine()
PLATFORM = f"manylinux_{GLIBC.replace('.', '_')}_{MACHINE}"
SYSTEM = Path(f"/usr/lib/{MACHINE}-linux-gnu")

# Debian has no archive of these, or none that can go into a shared library. Each has its targets,
# and the settings for CMake.
FROM_SOURCE = {
    "abseil": ("statusor str_format_internal raw_hash_set hash", "CMAKE_CXX_STANDARD=17"),
    "libzip": (
        "zip",
        "ENABLE_BZIP2=0 ENABLE_LZMA=0 ENABLE_GNUTLS=0 ENABLE_MBEDTLS=0 ENABLE_OPENSSL=0",
    ),
    "prometheus-cpp": (
        "core",
        "ENABLE_PULL=0 ENABLE_PUSH=0 ENABLE_TESTING=0 USE_THIRDPARTY_LIBRARIES=0",
    ),
    "protobuf": ("libprotobuf-lite", "protobuf_BUILD_TESTS=0"),
    "simdjson": ("simdjson", ""),
}
FROM_DEBIAN = [
    *("absl_*", "address_sorting", "bsd", "cares", "edit", "gpr", "grpc++_unsecure"),
    *("grpc_unsecure", "md", "protobuf", "re2", "tinfo", "upb", "xxhash", "z", "zstd"),
]
HEADERS_ONLY = [
    *("libboost1.81-dev", "libcli11-dev", "libdlpack-dev", "libflatbuffers-dev"),
    *("nlohmann-json3-dev", "opencl-c-headers"),
]


def run(*command: str | Path) -> str:
    return subprocess.check_output(command, text=True).strip()


def conda_environment(name: str, *packages: str) -> Path:
    folder = BUNDLE / name
    tools = [tool for tool in ("micromamba", "mamba", "conda") if shutil.which(tool)]
    if not (folder / "ready").exists():
        if not tools:
            sys.exit("The wheel needs conda-forge's glibc. Install micromamba, mamba or conda.")
        shutil.rmtree(folder, ignore_errors=True)
        run(
            tools[0],
            "create",
            "-qy",
            "-p",
            folder,
            "--override-channels",
            "-c",
            "conda-forge",
            *packages,
        )
        (folder / "ready").touch()
    return folder


def source_of(name: str) -> Path:
    (folder,) = (BUNDLE / "sources").glob(f"{name}-*/")
    return folder


def build_archives(name: str) -> list[Path]:
    targets, settings = FROM_SOURCE[name]
    folder = BUNDLE / "archives" / name
    common = "CMAKE_BUILD_TYPE=Release CMAKE_POSITION_INDEPENDENT_CODE=1 BUILD_SHARED_LIBS=0"
    flags = [f"-D{setting}" for setting in f"{common} {settings}".split()]
    flags.append("-DCMAKE_CXX_FLAGS=-ffunction-sections -fdata-sections")
    run("cmake", "-GNinja", "--log-level=ERROR", "-S", source_of(name), "-B", folder, *flags)
    run("cmake", "--build", folder, "--target", *targets.split())
    return sorted(folder.rglob("*.a"))


def debian_archives() -> list[Path]:
    found = [path for name in FROM_DEBIAN for path in sorted(SYSTEM.glob(f"lib{name}.a"))]
    parts = ["orcjit", "passes", "x86codegen", "aarch64codegen"]
    llvm = run("llvm-config-19", "--link-static", "--libfiles", *parts).split()
    cpp = run("clang++-19", "-print-file-name=libstdc++.a")
    return [*found, *(Path(path).resolve() for path in [*llvm, cpp])]


def gather_notices(folder: Path, archives: list[Path], python: Path) -> None:
    owners = {line.split(":")[0] for line in run("dpkg", "-S", *archives).splitlines()}
    notices = {name: Path("/usr/share/doc", name, "copyright") for name in {*owners, *HEADERS_ONLY}}
    notices |= {name: source_of(name) / "debian" / "copyright" for name in FROM_SOURCE}
    (notices["nanobind"],) = python.glob("lib/python3.??/site-packages/nanobind-*/**/LICENSE")
    # Debian's notices refer to these by name.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses")
    for name, path in notices.items():
        shutil.copy(path, folder / f"{name}.txt")


def build_wheel(python: Path, folder: Path) -> None:
    pip = (python / "bin" / "python", "-m", "pip", "-q", "--disable-pip-version-check")
    run(
        *pip,
        "install",
        "--root-user-action=ignore",
        "scikit-build-core>=1.1,<2",
        "--group",
        f"{ROOT}/pyproject.toml:binding",
    )
    settings = [f"-Ccmake.define.LIMBER_BUNDLE={BUNDLE}", "-Cbuild-dir=build-bundle"]
    (ROOT / "build-bundle" / "CMakeCache.txt").unlink(missing_ok=True)
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", *settings, "-w", folder, ROOT)


def main(scratch: Path) -> None:
    conda_environment("glibc", f"sysroot_linux-{MACHINE.removeprefix('x86_')}={GLIBC}")
    extras = "pip", "libstdcxx"  # The package's check runs NumPy in these.
    pythons = [conda_environment(f"python{v}", f"python={v}", *extras) for v in PYTHONS]
    run(ROOT / ".ci" / "unpack-packages", BUNDLE / "sources", "source", *FROM_SOURCE)
    own = [archive for name in FROM_SOURCE for archive in build_archives(name)]
    own.append(BUNDLE / "old_glibc.o")
    flags = ["-c", "-O2", "-fPIC", "-fvisibility=hidden"]
    run("clang-19", *flags, Path(__file__).with_name("old_glibc.c"), "-o", own[-1])
    installed = debian_archives()
    (BUNDLE / "archives.txt").write_text("\n".join(map(str, own + installed)))

    wheel = (sys.executable, "-m", "wheel")
    for python in pythons:
        print(f"Building for {python.name}", flush=True)
        build_wheel(python, scratch / python.name)
        run(*wheel, "unpack", *(scratch / python.name).iterdir(), "-d", scratch / "whole")
    (whole,) = (scratch / "whole").iterdir()
    (information,) = whole.glob("*.dist-info")
    gather_notices(information / "licenses", installed, pythons[0])
    run(*wheel, "pack", whole, "-d", scratch)
    tags = ["--python-tag=cp310", "--abi-tag=abi3", f"--platform-tag={PLATFORM}"]
    tagged = scratch / run(*wheel, "tags", "--remove", *tags, *scratch.glob("*.whl"))

    report = " ".join(run(sys.executable, "-m", "auditwheel", "show", tagged).split())
    needed = re.search(r'consistent with the following platform tag: "manylinux_2_(\d+)', report)
    if needed is None or int(needed[1]) > int(GLIBC.removeprefix("2.")):
        sys.exit(f"The wheel is not {PLATFORM}: {report}")
    (ROOT / "dist").mkdir(exist_ok=True)
    for earlier in ROOT.glob(f"dist/limber_vm-*{PLATFORM}.whl"):
        earlier.unlink()
    result = Path(shutil.copy(tagged, ROOT / "dist"))
    print(f"{result.relative_to(ROOT)}: {result.stat().st_size / 1e6:.1f} MB, and {PLATFORM}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
