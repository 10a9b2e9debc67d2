"""The `limber` command. All but `limber chat` replace this process with the native program."""

import os
import sys
from typing import NoReturn


def main() -> NoReturn:
    if sys.argv[1:2] == ["chat"]:
        try:
            from limber.text.command import run_command
        except ImportError as error:
            sys.exit(str(error))
        sys.exit(run_command(sys.argv[2:]))
    program = os.path.join(os.path.dirname(__file__), "bin", "limber")
    os.environ.setdefault("LIMBER_PYTHON", sys.executable)  # It reads .pt2 files.
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
