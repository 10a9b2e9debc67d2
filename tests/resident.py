"""Runs `limber` commands in a process that stays alive between them; see resident.cc."""

import atexit
import os
import shlex
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

LIMBER = os.environ.get("LIMBER", str(Path(__file__).resolve().parents[1] / "build" / "limber"))
TIMEOUT_SECONDS = 300


class Resident:
    def __init__(self):
        self.environment = settings()
        self.channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.channel.settimeout(TIMEOUT_SECONDS)
        self.streams = [tempfile.TemporaryFile(buffering=0) for _ in range(2)]  # noqa: SIM115
        with theirs:
            self.process = subprocess.Popen(
                Path(LIMBER).resolve().with_name("resident"),
                stdin=theirs,
                stdout=self.streams[0],
                stderr=self.streams[1],
            )

    def execute(self, command, folder):
        self.channel.send(b"".join(os.fsencode(word) + b"\0" for word in [folder, *command]))
        try:
            answer = self.channel.recv(1)
        except BaseException:
            self.process.kill()
            self.process.wait()
            raise
        status = answer[0] if answer else self.process.wait()
        return subprocess.CompletedProcess(command, status, *map(drain, self.streams))

    def close(self):
        """A sanitizer reports leaks only now."""
        self.channel.close()
        if self.process.poll() is None:
            assert self.process.wait() == 0, drain(self.streams[1])


def settings():
    return {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}


def drain(stream):
    stream.seek(0)
    text = stream.read().decode(errors="replace")
    stream.seek(0)
    stream.truncate()
    return text


residents = {}  # By thread.


@atexit.register
def close_all():
    while residents:
        residents.popitem()[1].close()


def execute(*arguments, cwd=None):
    """Like subprocess.run. A crash, or a change in the environment, starts a new process."""
    thread = threading.get_ident()
    resident = residents.get(thread)
    if not resident or resident.process.poll() is not None or resident.environment != settings():
        if resident:
            resident.close()
        resident = residents[thread] = Resident()
    return resident.execute([LIMBER, *map(str, arguments)], cwd or os.getcwd())


def limber(*arguments, status=0):
    """What the command prints: its output, or its errors if it is meant to fail."""
    done = execute(*arguments)
    assert done.returncode == status, f"{shlex.join(done.args)}\n{done.stdout}{done.stderr}"
    return done.stdout if status == 0 else done.stderr
