"""Loads the chat server with too few pages and clients that leave. Usage: [SECONDS]"""

import os
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from chat_server import ChatServer
from tiny_models import TinyModel

CLIENTS = 8
GREATEST_GROWTH = 0.02


def request(number):
    choose = random.Random(number)
    prompt = [choose.randrange(4)] * choose.randrange(150) + [
        choose.randrange(262) for _ in range(choose.randint(1, 60))
    ]
    return {
        "prompt": prompt,
        "max_tokens": choose.randint(1, 200),
        "seed": number,
        "temperature": choose.choice([0, 1]),
    }


def keep_asking(server, seed, deadline, answers):
    choose = random.Random(seed)
    while time.monotonic() < deadline:
        number = choose.randrange(len(answers))
        if choose.random() < 0.3:
            with server.post_without_reading(**request(number), stream=choose.random() < 0.5):
                time.sleep(choose.uniform(0, 0.05))
        else:
            chunks = server.client.completions.create(model="", stream=True, **request(number))
            assert "".join(chunk.choices[0].text for chunk in chunks) == answers[number]


def soak(server, seconds):
    answers = [
        server.client.completions.create(model="", **request(number)).choices[0].text
        for number in range(200)
    ]
    deadline, sizes = time.monotonic() + seconds, []
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [
            pool.submit(keep_asking, server, seed, deadline, answers) for seed in range(CLIENTS)
        ]
        for _ in range(10):
            time.sleep(seconds / 10)
            sizes.append(server.metrics()["process_resident_memory_bytes"] / 1e6)
    for client in clients:
        client.result()
    end = server.wait_for(running=0, waiting=0, pages_in_use=0)
    print("Resident MB:", *(f"{size:.1f}" for size in sizes))
    print(
        {
            name: value
            for name, value in end.items()
            if name.startswith(("requests_total", "pages", "preemptions"))
        }
    )
    assert end["preemptions_total"] > 0 and end['requests_total{outcome="cancelled"}'] > 0
    assert sizes[-1] <= sizes[1] * (1 + GREATEST_GROWTH)


with tempfile.TemporaryDirectory() as scratch:
    os.environ["LIMBER_CACHE"] = scratch
    with ChatServer(
        TinyModel(width=128).save_gguf(Path(scratch, "model.gguf")), "--cache-tokens=640"
    ) as running:
        soak(running, float(sys.argv[1]) if len(sys.argv) > 1 else 600)
