import subprocess

import pytest
from server_support import Server


@pytest.fixture
def repository(tmp_path):
    (tmp_path / "models").mkdir()
    return tmp_path / "models"


@pytest.fixture
def serve(repository):
    """Writes the files that it is given, and starts a server, which must later exit cleanly."""
    servers = []

    def start(files, *flags, waits=True, **variables):
        for name, text in files.items():
            (repository / name).parent.mkdir(parents=True, exist_ok=True)
            (repository / name).write_text(text)
        if not any(flag.startswith("--poll-seconds") for flag in flags):
            flags += ("--poll-seconds=0.02",)
        servers.append(Server(repository, *flags, **variables))
        return servers[-1].wait_until_ready() if waits else servers[-1]

    yield start
    for server in servers:
        for client in server.clients:
            client.triton.close()
        server.stop()


@pytest.fixture(params=["http", "grpc"])
def transport(request):
    return request.param


@pytest.fixture(scope="session")
def isolated(unavailable):
    """The start of a command that runs the rest in a network with only loopback."""
    prefix = [
        "unshare",
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "sh",
    ]
    if subprocess.run([*prefix, "true"], capture_output=True).returncode != 0:
        unavailable("cannot make a network namespace")
    return prefix
