"""Serves a model on a local Ray cluster, and checks its answers. Usage: MODEL SCRATCH CHAT_MODEL"""

import json
import sys
import urllib.error
import urllib.request

import numpy as np
import openai
import ray
from ray import serve

from limber.ray_serve import application
from limber.text.server import ray_serve as chat


def post(body):
    try:
        reply = urllib.request.urlopen("http://127.0.0.1:8000/lookup", json.dumps(body).encode())
    except urllib.error.HTTPError as error:
        reply = error
    return reply.status, json.load(reply)


def request(**fields):
    return {
        "id": "7",
        "inputs": [{"name": "ids", "datatype": "INT64", "shape": [1, 2], "data": [2, 0]} | fields],
    }


ray.init(
    num_cpus=3,
    include_dashboard=False,
    object_store_memory=100 << 20,
    _node_ip_address="127.0.0.1",
    _temp_dir=sys.argv[2],
)
handle = serve.run(application({"model": sys.argv[1], "replicas": 2}), route_prefix="/lookup")
replies = [handle.infer.remote({"ids": np.full((n, 1), n % 3)}) for n in range(1, 9)]
for n, reply in enumerate(replies, 1):
    assert reply.result()["result_0"].tolist() == [[10 + n % 3]] * n
status, reply = post(request())
assert (status, reply["id"]) == (200, "7")
assert reply["outputs"] == [
    {"name": "result_0", "datatype": "INT32", "shape": [1, 2], "data": [12, 10]}
]
for fields, phrase in [
    ({"data": [2, 5]}, "index 5"),
    ({"name": "x"}, "ids"),
    ({"data": [0.5, 1]}, "INT64"),
    ({"shape": [3]}, "shape"),
]:
    status, reply = post(request(**fields))
    assert status == 400 and phrase in reply["error"], reply
serve.run(chat.application({"model": sys.argv[3]}), route_prefix="/chat")
client = openai.OpenAI(base_url="http://127.0.0.1:8000/chat/v1", api_key="none")
asked = {"model": "", "messages": [{"role": "user", "content": "Hi"}], "seed": 1, "max_tokens": 9}
whole = client.chat.completions.create(**asked).choices[0].message.content
chunks = client.chat.completions.create(**asked, stream=True)
assert whole and "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == whole
serve.shutdown()
ray.shutdown()
