"""--keep-failures, and the way from a failed request to its line in the debugger."""

import json
import re
import stat
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from server_support import COUNTDOWN, LIMBER, X, as_json, countdown, factor, scaling, wait_for
from tritonclient.utils import InferenceServerException

PAIRS = """@R.function
def main(x: R.Tensor(("n", 3), "float32")):
    doubled = R.add(x, x)
    pairs = R.reshape(doubled, (-1, 2))
    return R.sum(pairs, axis=1)
"""


def limber(*arguments, commands="", status=0):
    done = subprocess.run([LIMBER, *arguments], input=commands, capture_output=True, text=True)
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def kept_file(error):
    return Path(re.search(r"kept as (.*\.npz)", error)[1])


def fail(server, model="m", request=None):
    status, reply = server.infer(model, request or as_json(x=X[:1]))
    assert status != 200
    return reply["error"]


def test_a_failed_request_leads_to_its_line_after_a_reload(serve, repository, tmp_path, transport):
    server = serve({"m.py": PAIRS}, f"--keep-failures={tmp_path / 'kept'}")
    with pytest.raises(InferenceServerException) as refusal:
        server.client(transport).infer("m", {"x": X[1:]})
    path = kept_file(refusal.value.message())
    assert "doubled = float32 (1, 3)" in refusal.value.message()
    assert f'kept as "{path}"' in server.log.read_text()

    (repository / "m.py").write_text(scaling(7))
    wait_for(lambda: factor(server) == 7)
    text = limber("debug", "--replay", path, commands="print x\ninfo node\n")
    assert "m.py:4\n4         pairs = R.reshape(doubled, (-1, 2))" in text
    assert "[[3, 4, 5]]" in text
    assert re.search(r"input +doubled +float32 \(1, 3\)", text)
    for command in "run", "profile":
        assert "m.py:4" in limber(command, "--replay", path, status=1)
    assert "[[21, 28, 35]]" in limber("run", repository / "m.py", "--replay", path)


def test_only_the_owner_can_read_what_is_kept(serve, tmp_path):
    server = serve({"m.py": PAIRS}, f"--keep-failures={tmp_path / 'kept'}")
    requests = {kept_file(fail(server)) for _ in range(3)}
    files = list((tmp_path / "kept").iterdir())
    assert sorted(path.suffix for path in files) == [".lmb", ".npz", ".npz", ".npz", ".py"]
    assert requests < set(files)
    assert {stat.S_IMODE(path.stat().st_mode) for path in files} == {0o600}
    assert stat.S_IMODE((tmp_path / "kept").stat().st_mode) == 0o700


def test_nothing_is_kept_by_default_or_for_a_request_that_never_ran(serve, tmp_path):
    assert "kept as" not in fail(serve({"m.py": PAIRS}))
    server = serve({}, f"--keep-failures={tmp_path / 'kept'}")
    assert "kept as" not in fail(server, request=as_json(y=X))
    assert list((tmp_path / "kept").iterdir()) == []


def test_the_cap_holds_until_files_are_deleted(serve, tmp_path):
    kept, cap = tmp_path / "kept", 40_000
    server = serve({"m.py": PAIRS}, f"--keep-failures={kept}", f"--max-failure-bytes={cap}")
    large = as_json(x=np.zeros((501, 3), "float32"))
    errors = [fail(server, request=large) for _ in range(10)]
    assert "kept as" in errors[0] and "kept as" not in errors[-1]
    assert sum(path.stat().st_size for path in kept.iterdir()) <= cap
    assert f"limit of {cap} bytes" in server.log.read_text()
    for path in kept.glob("*.npz"):
        path.unlink()
    wait_for(lambda: "kept as" in fail(server, request=large))


def test_a_request_is_kept_even_if_its_module_does_not_fit(serve, repository, tmp_path):
    server = serve({"m.py": PAIRS}, f"--keep-failures={tmp_path / 'k'}", "--max-failure-bytes=3000")
    path = kept_file(fail(server))
    assert "give version 1 of the model 'm'" in limber("run", "--replay", path, status=1)
    assert "m.py:4" in limber("run", repository / "m.py", "--replay", path, status=1)


def test_a_timeout_and_a_memory_limit_are_kept(serve, tmp_path):
    grows = '@R.function\ndef main(s: R.Shape(["n"])):\n    return R.zeros(s, "int8")\n'
    files = {"slow.py": COUNTDOWN, "m.py": grows, "m.json": '{"memory_limit_bytes": 1000000}'}
    server = serve(files, f"--keep-failures={tmp_path / 'kept'}")
    path = kept_file(fail(server, "slow", countdown(10**10, timeout=300_000)))
    assert np.load(path)["left"] == 10**10
    assert "profiled" in limber("profile", "--replay", path, "--input", "9")
    path = kept_file(fail(server, request=as_json(s=np.array([2_000_000]))))
    assert "memory limit of 1000000" in limber("run", "--replay", path, status=1)


def test_strings_and_bfloat16_come_back_exactly(serve, repository, tmp_path):
    make, kinds = onnx.helper, onnx.TensorProto
    declared = {"text": kinds.STRING, "brain": kinds.BFLOAT16, "index": kinds.INT64}
    inputs = [make.make_tensor_value_info(name, kind, ["n"]) for name, kind in declared.items()]
    nodes = [
        make.make_node("Equal", ["text", "known"], ["same"]),
        make.make_node("Gather", ["brain", "index"], ["picked"]),
    ]
    outputs = [make.make_empty_tensor_value_info(name) for name in ("same", "picked")]
    known = make.make_tensor("known", kinds.STRING, [2], [b"a", b"b"])
    onnx.save(
        make.make_model(make.make_graph(nodes, "g", inputs, outputs, [known])),
        repository / "m.onnx",
    )
    server = serve({}, f"--keep-failures={tmp_path / 'kept'}")
    data = [
        ("text", "BYTES", ["a\0", "b"]),
        ("brain", "BF16", [1.5, -2]),
        ("index", "INT64", [0, 5]),
    ]
    request = [{"name": n, "datatype": kind, "shape": [2], "data": d} for n, kind, d in data]
    path = kept_file(fail(server, request=json.dumps({"inputs": request})))
    np.save(tmp_path / "index.npy", [1, 0])
    text = limber("run", "--replay", path, "--input", f"index={tmp_path / 'index.npy'}")
    assert "[false, true]" in text and "bfloat16 tensor (2,)\n[-2, 1.5]" in text


def test_wrong_folders_and_files_are_refused(repository, tmp_path):
    text = limber("serve", repository, f"--keep-failures={repository / 'kept'}", status=1)
    assert "outside" in text
    np.savez(tmp_path / "plain.npz", x=X)
    assert "not a request" in limber("run", "--replay", tmp_path / "plain.npz", status=1)
    assert "MODEL is required" in limber("run", status=2)
