"""VirtualMachine: a module with limits of its own, and the calls that Relax's VM offers."""

import enum
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from limber._errors import InvalidArgumentError
from limber._native import Function, Module


class VMInstrumentReturnKind(enum.IntEnum):
    """What an instrument may return before a call."""

    NO_OP = 0
    SKIP_RUN = 1


class BenchmarkResult:
    """The seconds that one call took in each repeat, and their statistics."""

    def __init__(self, results: list[float]) -> None:
        self.results = results
        self.mean = statistics.fmean(results)
        self.median = statistics.median(results)
        self.std = statistics.pstdev(results)
        self.min = min(results)
        self.max = max(results)

    def __repr__(self) -> str:
        names = ["min", "mean", "median", "max", "std"]
        return f"BenchmarkResult({', '.join(f'{n}={getattr(self, n):.4g}' for n in names)})"


@dataclass(frozen=True)
class BoundCall:
    """A function with its arguments."""

    function: Function
    arguments: tuple[Any, ...]
    include_return: bool = True

    def __call__(self, **options: Any) -> Any:
        result = self.function(*self.arguments, **options)
        return result if self.include_return else None


def bind(function: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[Any, ...]:
    """The arguments in the order of the parameters."""
    assert function.signature is not None
    names = [parameter.name for parameter in function.signature.parameters]
    optional = [parameter.name for parameter in function.signature.optional_parameters]
    rest = (names + optional)[len(args) :]
    if len(args) > len(names + optional) or not {*names[len(args) :]} <= kwargs.keys() <= {*rest}:
        raise InvalidArgumentError(
            f"{function.signature.name} takes ({', '.join(names)}), but got {len(args)} "
            f"by position and ({', '.join(kwargs)}) by name"
        )
    return (*args, *map(kwargs.get, rest))


class VirtualMachine:
    """Runs a module's functions. Any number of threads may call them at once.

    `device` and `memory_cfg` are there for code written for TVM, and are not used. By default the
    threads and the memory are all that the process may have.
    """

    def __init__(
        self,
        module: Module,
        device: object = None,
        memory_cfg: object = None,
        *,
        threads: int = 0,
        memory_limit: int = 0,
        max_call_depth: int | None = None,
    ) -> None:
        if not isinstance(module, Module):
            raise TypeError(f"expected a limber.Module, but got {type(module).__name__}")
        if min(threads, memory_limit, max_call_depth or 0) < 0:
            raise ValueError("threads, memory_limit and max_call_depth cannot be negative")
        self._module = module._with_limits(threads, memory_limit, max_call_depth)
        self._functions: dict[str, Callable[..., Any]] = {
            name: self._module[name] for name in self._module
        }
        self._inputs: dict[str, BoundCall] = {}
        self._outputs: dict[str, Any] = {}

    def __getitem__(self, name: str) -> Callable[..., Any]:
        """A public function, or one that save_function has saved."""
        return self._functions.get(name) or self._module[name]

    def set_input(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        """Keeps arguments for invoke_stateful. Arrays are shared, not copied."""
        function = self._module[name]
        self._inputs[name] = BoundCall(function, bind(function, args, kwargs))

    def invoke_stateful(self, name: str) -> None:
        """Calls a function on what set_input kept, and keeps the result for get_outputs."""
        self._outputs[name] = self._stateful_call(name)()

    def get_outputs(self, name: str) -> Any:
        """The result of the last invoke_stateful."""
        if name not in self._outputs:
            raise InvalidArgumentError(f"{name} has no outputs yet; call invoke_stateful first")
        return self._outputs[name]

    def save_function(
        self, name: str, saved_name: str, /, *args: Any, include_return: bool = True, **kwargs: Any
    ) -> None:
        """Makes `self[saved_name]()` call a function with these arguments."""
        function = self._module[name]
        self._functions[saved_name] = BoundCall(
            function, bind(function, args, kwargs), include_return
        )

    def invoke_closure(self, closure: Callable[..., Any], *args: Any) -> Any:
        """The same as `closure(*args)`."""
        return closure(*args)

    def set_instrument(self, instrument: Callable[..., int | None] | None) -> None:
        """Calls `instrument(None, name, before_run, result, *args)` around each inner call."""
        self._module._set_instrument(instrument)

    def time_evaluator(
        self,
        name: str,
        dev: object = None,
        number: int = 10,
        repeat: int = 1,
        min_repeat_ms: float = 0,
        cooldown_interval_ms: float = 0,
        repeats_to_cooldown: int = 1,
    ) -> Callable[..., BenchmarkResult]:
        """A function that times `self[name]` on its arguments, after one call to warm up.

        Each repeat makes `number` calls, or as many more as it takes to last `min_repeat_ms`. For
        the name "invoke_stateful", the one argument is the name of the function.
        """
        if min(number, repeat, repeats_to_cooldown) < 1:
            raise ValueError("number, repeat and repeats_to_cooldown must be at least 1")
        if name != "invoke_stateful":
            self[name]  # A wrong name fails here, and not at the first measurement.

        def evaluate(*args: Any) -> BenchmarkResult:
            call = self._timed_call(name, args)
            call.function._time(call.arguments, 1)
            count = number
            results: list[float] = []
            while len(results) < repeat:
                seconds = call.function._time(call.arguments, count)
                if seconds * 1000 < min_repeat_ms:
                    count = math.ceil(count * max(1.5, min_repeat_ms / 1000 / max(seconds, 1e-7)))
                    continue
                results.append(seconds / count)
                if len(results) % repeats_to_cooldown == 0:
                    time.sleep(cooldown_interval_ms / 1000)
            return BenchmarkResult(results)

        return evaluate

    def _stateful_call(self, name: str) -> BoundCall:
        if name not in self._inputs:
            raise InvalidArgumentError(f"{name} has no inputs yet; call set_input first")
        return self._inputs[name]

    def _timed_call(self, name: str, args: tuple[Any, ...]) -> BoundCall:
        if name == "invoke_stateful":
            return self._stateful_call(*args)
        saved = self[name]
        if isinstance(saved, BoundCall):
            return BoundCall(saved.function, saved.arguments + args)
        return BoundCall(self._module[name], args)
