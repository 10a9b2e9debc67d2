"""The Ray Serve deployment, on a local cluster that can reach nothing but loopback."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from server_support import LOOKUP
from tiny_models import TinyModel


def test_replicas_answer_handles_and_http(tmp_path, isolated):
    (tmp_path / "lookup.py").write_text(LOOKUP)
    variables = {"RAY_USAGE_STATS_ENABLED": "0", "LIMBER_CACHE": str(tmp_path / "cache")}
    # Ray's sockets need a short path.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        command = [
            *isolated,
            sys.executable,
            Path(__file__).with_name("ray_cluster.py"),
            tmp_path / "lookup.py",
            scratch,
            TinyModel(layers=1).save_gguf(tmp_path / "chat.gguf"),
        ]
        done = subprocess.run(
            command, env=os.environ | variables, capture_output=True, text=True, timeout=300
        )
    assert done.returncode == 0, done.stdout + done.stderr
