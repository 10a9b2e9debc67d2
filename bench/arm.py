"""The inner loops of the products on AArch64, as llvm-mca models them: `./dev bench arm`.

No Arm processor is needed. A share of the peak is the time that the loop's multiplications would
take alone, divided by the time of the whole loop.
"""

import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

LIMBER = Path(__file__).parent.parent / "build" / "limber"
ALL = "aarch64+dotprod+i8mm+bf16"
SIZE = 768

PRODUCT = """
@R.function
def main(x: R.Tensor(("n", {size}), "{dtype}"), w: R.Tensor(({size}, {size}), "{stored}")):
    R.func_attr({{"num_input": 1}})
    return R.matmul(x, R.astype(w, "{dtype}"), "{sums}")
"""


@dataclass(frozen=True)
class Case:
    name: str
    target: str
    cpu: str
    instruction: str
    dtype: str = "float32"
    quantize: str = ""


CASES = [
    Case("float32", "aarch64", "neoverse-n1", "fmla"),
    Case("int8", "aarch64", "cortex-a53", "smlal2?", "int8"),
    Case("int8", "aarch64+dotprod", "neoverse-n1", "sdot", "int8"),
    Case("--quantize int4", "aarch64+dotprod", "neoverse-n1", "sdot", quantize="int4"),
    Case("float32", ALL, "neoverse-v2", "fmla"),
    Case("bfloat16", ALL, "neoverse-v2", "bfmmla", "bfloat16"),
    Case("int8", ALL, "neoverse-v2", "smmla", "int8"),
    Case("--quantize int4", ALL, "neoverse-v2", "smmla", quantize="int4"),
]


def output(*command: str | Path, given: str | None = None) -> str:
    return subprocess.check_output(command, input=given, text=True)


def compile_case(case: Case, folder: Path, limber: Path = LIMBER) -> bytes:
    stored, sums = ("int8", "int32") if case.dtype == "int8" else ("float32", "float32")
    script = PRODUCT.format(size=SIZE, dtype=case.dtype, stored=stored, sums=sums)
    (folder / "product.py").write_text(script)
    weights = np.random.default_rng(0).normal(0, 30, (SIZE, SIZE)).astype(stored)
    np.savez(folder / "w.npz", w=weights)
    flags = ["--target", case.target, *(["--quantize", case.quantize] if case.quantize else [])]
    module = folder / "product.lmb"
    output(
        limber, "compile", folder / "product.py", "--params", folder / "w.npz", "-o", module, *flags
    )
    return module.read_bytes()


def inner_loops(module: bytes, folder: Path) -> list[list[str]]:
    """The instructions of each loop of the module that has no branch inside."""
    loops = []
    for start in re.finditer(b"\x7fELF\x02\x01", module):
        (folder / "code.o").write_bytes(module[start.start() :])
        listing = output(
            "llvm-objdump-19", "-d", "--no-show-raw-insn", "--mattr=+all", folder / "code.o"
        )
        lines = re.findall(r"^ +(\w+): +\t(.*?)(?: +(?:<|//).*)?$", listing, re.MULTILINE)
        straight: list[tuple[int, str]] = []
        for address, text in lines:
            straight.append((int(address, 16), text))
            if branch := re.match(r"(?:b|b\.\w+|[ct]bn?z)\t.*0x(\w+)$", text):
                top = int(branch[1], 16)
                if straight[0][0] <= top <= straight[-1][0]:
                    loops.append([line for at, line in straight[:-1] if at >= top])
                straight = []
    return loops


def multiplications(case: Case, loop: list[str]) -> list[str]:
    return [line for line in loop if re.match(case.instruction + "\t", line)]


def main_loop(case: Case, folder: Path, limber: Path = LIMBER) -> list[str]:
    """That of the kernel with the most rows, which comes last."""
    loops = inner_loops(compile_case(case, folder, limber), folder)
    return max(reversed(loops), key=lambda loop: len(multiplications(case, loop)))


def spills(loop: list[str]) -> list[str]:
    return [line for line in loop if "[sp" in line or "[x29" in line]


def cycles(lines: list[str], cpu: str, figure: str) -> float:
    flags = ["-mtriple=aarch64", f"-mcpu={cpu}", "-iterations=100"]
    report = output("llvm-mca-19", *flags, given="\n".join(lines))
    return float(re.findall(figure + r": +([\d.]+)", report)[0])


def main() -> None:
    print(
        f"{'Product':17}{'CPU':13}{'Instruction':13}Multiplying  Others  Spills  Share of the peak"
    )
    for case in CASES:
        with tempfile.TemporaryDirectory() as folder:
            loop = main_loop(case, Path(folder))
        work = multiplications(case, loop)
        share = (
            100
            * cycles(work, case.cpu, "Block RThroughput")
            / cycles(loop, case.cpu, "Total Cycles")
        )
        print(
            f"{case.name:17}{case.cpu:13}{work[0].split()[0]:13}{len(work):11}"
            f"{len(loop) - len(work):8}{len(spills(loop)):8}{share:19.0%}"
        )


if __name__ == "__main__":
    main()
