"""What a file keeps when a command replaces it, and what an interrupted command leaves."""

import os
import signal
import stat
import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest
from test_command_line import LIMBER, expect_error, output

SCRIPT = '@R.function\ndef main():\n    return R.const(1, "int8")\n'
ACCESS_LIST, DEFAULT_LIST = "system.posix_acl_access", "system.posix_acl_default"
STRANGER = 54321
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")


@pytest.fixture(autouse=True)
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.py").write_text(SCRIPT)
    Path("out").write_text("old")
    return Path("out")


@pytest.fixture(params=["compile model.py -o", "run model.py --output"])
def command(request):
    return request.param.split()


def access(path):
    info = path.stat()
    return stat.S_IMODE(info.st_mode), info.st_uid, info.st_gid


def let_a_stranger_read(path, attribute):
    """Sets the list user::rw- user:STRANGER:r-- group::--- mask::r-- other::---."""
    entries = [(1, 6, -1), (2, 4, STRANGER), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    packed = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, attribute, packed)
    except OSError as error:
        pytest.skip(f"the file system has no access lists: {error}")
    return packed


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666, 0o400], ids=oct)
def test_the_mode_stays(command, old, mode):
    old.chmod(mode)
    output(*command, old, umask=0o022)
    assert access(old)[0] == mode and old.read_bytes() != b"old"


def test_a_new_file_follows_the_umask(command):
    output(*command, "new", umask=0o027)
    assert access(Path("new"))[0] == 0o640


@as_root
def test_the_owner_and_the_group_stay(command, old):
    os.chown(old, STRANGER, STRANGER + 1)
    old.chmod(0o640)
    output(*command, old)
    assert access(old) == (0o640, STRANGER, STRANGER + 1)


@as_root
@pytest.mark.parametrize(("before", "after"), [(0o640, 0o600), (0o664, 0o644), (0o604, 0o600)])
def test_a_group_that_cannot_stay_passes_no_rights_on(command, old, before, after):
    os.chown(old, STRANGER, STRANGER)
    old.chmod(before)
    subprocess.run(["setpriv", "--bounding-set", "-chown", LIMBER, *command, old], check=True)
    assert access(old) == (after, os.geteuid(), os.getegid())


def test_an_access_list_stays(command, old):
    packed = let_a_stranger_read(old, ACCESS_LIST)
    output(*command, old)
    assert os.getxattr(old, ACCESS_LIST) == packed


def test_the_folders_default_list_lets_nobody_new_in(command, old):
    old.chmod(0o640)
    let_a_stranger_read(".", DEFAULT_LIST)
    output(*command, old)
    assert ACCESS_LIST not in os.listxattr(old) and access(old)[0] == 0o640


@pytest.mark.parametrize("target", ["out", "not-yet"])
def test_symbolic_links_stay_and_lead_to_the_new_file(command, target):
    Path("links").mkdir()
    Path("links/near").symlink_to(f"../{target}")
    Path("far").symlink_to("links/near")
    output(*command, "far")
    assert Path("far").is_symlink() and Path("links/near").is_symlink()
    assert Path(target).read_bytes() != b"old"


def test_a_loop_of_links_is_refused(command):
    Path("loop").symlink_to("loop")
    expect_error([*command, "loop"], "loop", "symbolic links")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_draft_is_private_and_a_signal_leaves_none(command, old, number):
    size = 64 << 20
    Path("model.py").write_text(f"""
@R.function
def main(w: R.Tensor(({size},), "int8")):
    R.func_attr({{"num_input": 0}})
    return w
""")
    np.savez_compressed("weights.npz", w=np.zeros(size, "int8"))
    old.chmod(0o600)
    before = set(Path().iterdir())
    with subprocess.Popen(
        [LIMBER, *command, old, "--params", "weights.npz"],
        preexec_fn=lambda: signal.signal(number, signal.SIG_DFL),
    ) as process:
        while not (drafts := set(Path().iterdir()) - before):
            if process.poll() is not None:
                pytest.skip("the whole file was written between two looks")
        process.send_signal(signal.SIGSTOP)
        _, status = os.waitpid(process.pid, os.WUNTRACED)
        if not os.WIFSTOPPED(status):
            pytest.skip("the command ended before it could be stopped")
        modes = {access(draft)[0] for draft in drafts if draft.exists()}
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
    assert process.returncode == -number
    assert set(Path().iterdir()) == before and modes <= {0o600}
    assert old.stat().st_size == len("old") or old.stat().st_size > size
    old.unlink()
