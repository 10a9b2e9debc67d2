"""A Ray Serve deployment of one model, to spread it over a cluster. It needs limber-vm[ray].

serve run limber.ray_serve:application model=model.onnx replicas=4 threads=2
"""

import asyncio
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy
from numpy.typing import NDArray
from ray import serve
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

import limber
from limber import _native
from limber._compiler import compiling, existing, make_options

Arrays = dict[str, NDArray[Any]]

DEFAULTS: dict[str, Any] = {"function": "main", "replicas": 1, "threads": 1, "max_queue": 128}


class Model:
    """One replica, which runs one call at a time on `threads` cores.

    `path` is a module, an ONNX file or a script that every node can read. The function must take
    tensors, and return one or a tuple of them.
    """

    def __init__(self, path: str, function: str = "main", threads: int = 1) -> None:
        if _native.is_module_file(existing(path)):
            module = limber.load(path)
        else:
            with compiling():
                module = _native.ModuleCache(None).compile_file(path, make_options())
        self._name = os.path.splitext(os.path.basename(path))[0]
        self._function = module._with_limits(threads, 0, None)[function]
        signature = self._function.signature
        assert signature is not None
        self._inputs = [parameter.name for parameter in signature.parameters]
        self._optional = [parameter.name for parameter in signature.optional_parameters]
        self._signature = signature
        self._worker = ThreadPoolExecutor(1)

    async def infer(self, inputs: Mapping[str, Any]) -> Arrays:
        """For a deployment handle. A request that is cancelled stops running."""
        if inputs.keys() - self._optional != set(self._inputs):
            raise limber.InvalidArgumentError(f"the inputs are {self._inputs}, not {[*inputs]}")
        arguments = [inputs.get(name) for name in self._inputs + self._optional]
        cancellation = limber.Cancellation()
        call = self._worker.submit(self._function, *arguments, cancellation=cancellation)
        try:
            result = await asyncio.wrap_future(call)
        finally:
            cancellation.cancel()
        results = result if isinstance(result, tuple) else [result]
        names = self._signature._name_results(len(results))
        return {name: numpy.asarray(tensor) for name, tensor in zip(names, results, strict=True)}

    async def __call__(self, http: Request) -> Response:
        """Takes the JSON form of an Open Inference Protocol request."""
        try:
            request = _native.InferenceRequest.decode(await http.body())
            outputs = await self.infer(request.inputs)
            wanted = {name: outputs[name] for name in request.output_names or outputs}
        except KeyError as error:
            return JSONResponse({"error": f"there is no output {error}"}, 400)
        except limber.Error as error:
            return JSONResponse({"error": str(error)}, 400)
        return Response(request.encode_reply(self._name, wanted), media_type="application/json")


def application(arguments: Mapping[str, Any]) -> serve.Application:
    """From `model`, and optionally `function`, `replicas`, `threads` and `max_queue`."""
    settings = {**DEFAULTS, **arguments}
    if settings.keys() != {"model", *DEFAULTS}:
        raise ValueError(f"expected model, and any of {[*DEFAULTS]}, but got {[*arguments]}")
    threads = int(settings["threads"])
    deployment = serve.deployment(Model).options(
        num_replicas=int(settings["replicas"]),
        max_ongoing_requests=2,
        max_queued_requests=int(settings["max_queue"]),
        ray_actor_options={"num_cpus": threads},
    )
    return deployment.bind(os.path.abspath(settings["model"]), settings["function"], threads)
