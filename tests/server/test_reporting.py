"""Histograms, the access log and classification."""

import json

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from server_support import LOOKUP, X, as_json, factor, scaling
from tritonclient.utils import InferenceServerException

SCORES = np.array([[0.5, 2, -1], [np.nan, 1, 1]], "float32")


def test_histograms_count_each_request(serve):
    server = serve({"m.py": scaling(2)})
    assert [factor(server) for _ in range(5)] == [2] * 5
    text = server.request("GET", "/metrics")[1].decode()
    families = {family.name: family for family in text_string_to_metric_families(text)}
    for stage in "request", "queue", "compute":
        family = families[f"limber_{stage}_seconds"]
        assert family.type == "histogram"
        buckets = {float(s.labels["le"]): s.value for s in family.samples if "le" in s.labels}
        counts = [buckets[bound] for bound in sorted(buckets)]
        assert counts == sorted(counts) and buckets[np.inf] == 5
        mean = server.metric(f"limber_{stage}_seconds_sum", "m") / 5
        assert all(count > 0 for bound, count in buckets.items() if bound >= mean)
        assert all(count < 5 for bound, count in buckets.items() if bound < mean)


def test_the_access_log_has_a_line_for_each_call(serve, tmp_path):
    path = tmp_path / "access.log"
    server = serve({"m.py": scaling(2), "ids.py": LOOKUP}, f"--access-log={path}")
    path.write_text("")
    name = 'a "quoted"\nid'
    server.infer("m", as_json(x=X) | {"id": name})
    server.request("GET", "/nowhere?secret=1")
    server.request("GET", "/v2", Origin="http://example.com")
    with pytest.raises(InferenceServerException):
        server.client("grpc").infer("ids", {"ids": np.array([[7]])})
    good, lost, refused, failed = map(json.loads, path.read_text().splitlines())
    assert good["peer"].startswith("127.0.0.1:") and good["call"] == "POST /v2/models/m/infer"
    assert (good["status"], good["model"], good["version"], good["id"]) == (200, "m", "1", name)
    assert 0 < good["queue_seconds"] + good["compute_seconds"] <= good["seconds"]
    assert (lost["call"], lost["status"], refused["status"]) == ("GET /nowhere", 404, 403)
    assert (failed["transport"], failed["call"], failed["status"]) == ("grpc", "ModelInfer", 3)
    assert "index 7" in failed["error"]
    assert "secret" not in path.read_text()


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        (None, [[b"2.000000:1", b"0.500000:0"], [b"1.000000:1", b"1.000000:2"]]),
        ('output { name: "result_0" dims: [ -1, 3 ] }', [b"2.000000:1", b"1.000000:4"]),
        (
            'max_batch_size: 2 output { name: "result_0" label_filename: "labels.txt" }',
            [[b"2.000000:1:dog", b"0.500000:0:cat"], [b"1.000000:1:dog", b"1.000000:2"]],
        ),
    ],
)
def test_classification(serve, transport, config, expected):
    files = {"m/1/model.py": scaling(1), "m/labels.txt": "\ufeffcat\r\ndog\r\n"}
    client = serve(files | ({"m/config.pbtxt": config} if config else {})).client(transport)
    outputs = [client.api.InferRequestedOutput("result_0", class_count=2)]
    assert client.infer("m", {"x": SCORES}, outputs=outputs).tolist() == expected
