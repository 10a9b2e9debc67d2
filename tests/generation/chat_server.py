"""Runs `limber chat --serve` on a free port of loopback."""

import contextlib
import json
import os
import re
import socket
import subprocess
import time
import urllib.request

import openai
from resident import LIMBER


class ChatServer(contextlib.AbstractContextManager):
    def __init__(self, model, *options, token=None):
        environment = os.environ | ({"LIMBER_TOKEN": token} if token else {})
        command = [LIMBER, "chat", model, "--serve", "--port=0", *options]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment)
        self.url = self.process.stdout.readline().split()[-1]
        self.token = token or "none"
        self.client = openai.OpenAI(
            base_url=self.url, api_key=self.token, max_retries=0, timeout=120
        )

    def __exit__(self, *error):
        self.process.terminate()
        assert self.process.wait(60) == 0

    def metrics(self):
        request = urllib.request.Request(
            self.url.replace("/v1", "/metrics"), headers={"Authorization": f"Bearer {self.token}"}
        )
        text = urllib.request.urlopen(request).read().decode()
        return {
            name: float(value)
            for name, value in re.findall(r"^(?:limber_chat_)?(\w\S*) (\S+)$", text, re.MULTILINE)
        }

    def wait_for(self, **wanted):
        for _ in range(1200):
            if wanted.items() <= (now := self.metrics()).items():
                return now
            time.sleep(0.05)
        raise AssertionError(f"{now} never had {wanted}")

    def post_without_reading(self, **body):
        """The connection, for the caller to drop."""
        data = json.dumps(body).encode()
        connection = socket.create_connection(
            ("127.0.0.1", int(re.findall(r":(\d+)", self.url)[0]))
        )
        head = (
            "POST /v1/completions HTTP/1.1\r\nHost: a\r\n"
            f"Authorization: Bearer {self.token}\r\nContent-Length: {len(data)}\r\n\r\n"
        )
        connection.sendall(head.encode() + data)
        return connection
