"""The request that opens docs/serving.md gets the reply that the page describes."""

import re

import pytest
from server_support import ROOT


def test_the_first_request(serve):
    page = (ROOT / "docs" / "serving.md").read_text(encoding="utf-8")
    script = ROOT / re.search(r"cp (\S+) models/", page)[1]
    path, body = re.search(r"curl 127\.0\.0\.1:8000(\S+) -d '(.*?)'", page, re.DOTALL).groups()
    promised = re.search(r"probabilities: about (0\.\d+) and (0\.\d+)", page).groups()
    server = serve({script.name: script.read_text()})
    # The header is the one that curl sends with -d.
    reply = server.request("POST", path, body, Content_Type="application/x-www-form-urlencoded")
    assert reply[0] == 200
    (output,) = reply[1]["outputs"]
    assert output["data"] == pytest.approx([*map(float, promised)], abs=1e-3)
