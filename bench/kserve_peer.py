"""Serves a folder's ONNX files with ONNX Runtime, behind KServe's Python model server.

Usage: kserve_peer.py FOLDER THREADS CALLERS --http_port P --workers N

CALLERS threads call ONNX Runtime, so that the event loop stays free. With 0 the loop calls it,
which is quicker for a model that takes less time than a change of thread.
"""

import asyncio
import functools
import logging
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import kserve
import uvicorn
from kserve.utils.utils import from_np_dtype
from peer import open_session


class OnnxModel(kserve.Model):  # type: ignore[misc]
    def __init__(self, path: Path, threads: int, callers: int) -> None:
        super().__init__(path.stem)
        self.path, self.threads, self.callers, self.ready = path, threads, callers, True

    @functools.cached_property
    def session(self) -> Any:
        """Opened in each worker process, where it is first used."""
        for name in "kserve.trace", "uvicorn.access":
            logging.getLogger(name).disabled = True
        return open_session(str(self.path), self.threads, optimise=True)

    @functools.cached_property
    def pool(self) -> ThreadPoolExecutor:
        return ThreadPoolExecutor(self.callers)

    async def predict(self, request: Any, *headers: Any, **more: Any) -> Any:
        feeds = {item.name: item.as_numpy() for item in request.inputs}
        if self.callers:
            arrays = await asyncio.wrap_future(self.pool.submit(self.session.run, None, feeds))
        else:
            arrays = self.session.run(None, feeds)
        outputs = [
            kserve.InferOutput(port.name, list(array.shape), from_np_dtype(array.dtype), array)
            for port, array in zip(self.session.get_outputs(), arrays, strict=True)
        ]
        return kserve.InferResponse(
            request.id or "", self.name, outputs, use_binary_outputs=request.use_binary_outputs
        )


def main() -> None:
    # KServe has no setting for its address.
    configure = uvicorn.Config
    vars(uvicorn)["Config"] = lambda *a, **k: configure(*a, **k | {"host": "127.0.0.1"})
    threads, callers = map(int, sys.argv[2:4])
    models = [OnnxModel(path, threads, callers) for path in Path(sys.argv[1]).glob("*.onnx")]
    kserve.ModelServer(enable_grpc=False, enable_latency_logging=False, grace_period=1).start(
        models
    )


if __name__ == "__main__":
    main()
