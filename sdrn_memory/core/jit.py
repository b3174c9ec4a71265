"""The decorators that compile the hot loops and cache them. All use of numba is here."""

import hashlib
import logging
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar, cast

import numpy as np

# numba 0.61 and later fail to import beside a `coverage` older than 7.6, such as Ubuntu 24.04's.
_coverage = sys.modules.get("coverage")
sys.modules["coverage"] = None  # type: ignore[assignment]
try:
    import numba
    from llvmlite import ir  # type: ignore[import-untyped]
    from numba.core import event
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler, Flags
    from numba.extending import intrinsic, is_jitted
finally:
    del sys.modules["coverage"]
    if _coverage:
        sys.modules["coverage"] = _coverage

_PROGRESS_SECONDS = 2.0

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that may allocate arrays. It releases the GIL."""
    return _compile(function, nogil=True, _nrt=True)


def lean_kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, so that passing arrays to it counts no references.

    It keeps the GIL: a call of microseconds could wait milliseconds to get it back.
    """
    return _compile(function, _nrt=False)


def long_kernel(function: Function) -> Function:
    """A lean kernel that releases the GIL, since a call may take many milliseconds."""
    return _compile(function, nogil=True, _nrt=False)


def inner_kernel(function: Function) -> Function:
    """A lean kernel that only kernels may call. It has no entry from Python to compile."""
    return _compile(function, _nrt=False, no_cpython_wrapper=True)


def inline_kernel(function: Function) -> Function:
    """An inner kernel for the path of every sample, where passing many arrays costs too much."""
    return _compile(function, _nrt=False, forceinline=True, no_cpython_wrapper=True)


def sum_kernel(function: Function) -> Function:
    """A lean, inlined kernel whose sums may be taken in any order, which lets them use SIMD."""
    return _compile(function, _nrt=False, forceinline=True, fastmath={"reassoc", "contract"})


def template(function: Function) -> Function:
    """Paste a function into its callers.

    Only so can it take kernels as arguments and be cached, or return a view to a lean kernel.
    """
    return _compile(function, inline="always")


def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        pointer, flag = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, flag, flag, flag])
        start = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.gep(builder.bitcast(start, pointer), arguments[1:])
        call = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(call, [address, flag(0), flag(3), flag(1)])  # To read, as data, into L1.

    return numba.void(array, offset), generate


#: In a kernel, asks the processor to load the cache line at so many bytes into an array.
prefetch: Callable[[Any, int], None] = intrinsic(_prefetch)


def bind(function: Function, *arguments: Any) -> Function:
    """Compile or load a kernel for such arguments; return an entry that skips the type checks."""
    signature = tuple(numba.typeof(argument) for argument in arguments)
    return cast(Function, cast(Any, function).compile(signature))


def _compile(function: Function, **options: Any) -> Function:
    # numba notices a change only in the function's own file, but names the cache after the
    # function. So the name gets a digest of this file, and of the kernels and constants that the
    # function's file imports.
    imported = sorted(
        f"{name} {value.__qualname__ if is_jitted(value) else value!r}"
        for name, value in function.__globals__.items()
        if not name.startswith("__") and (is_jitted(value) or _is_constant(value))
    )
    sources = _source(__file__) + _source(function.__code__.co_filename) + "".join(imported)
    function.__qualname__ += "_" + hashlib.sha256(sources.encode()).hexdigest()[:8]
    options = {"error_model": "numpy", "fastmath": False, "no_cfunc_wrapper": True, **options}
    options["pipeline_class"] = _Compiler
    try:
        entry = numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the install nor the user's cache folder can be written.
        entry = numba.njit(**options)(function)
    options |= {"no_cpython_wrapper": True, "pipeline_class": _CalleeCompiler, "nogil": False}
    callee = numba.njit(**options)(function)
    # numba would compile a callee anew for each constant that it is given.
    entry.get_call_template = lambda arguments, keywords: callee.get_call_template(
        tuple(map(numba.types.unliteral, arguments)), keywords
    )
    entry.get_overload = callee.get_overload
    return cast(Function, entry)


class _CalleeLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Code that is only ever linked into a caller, where it is optimised and made machine code.

    numba would do both for the callee too, and again at each level of calls.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._codegen = SimpleNamespace(set_env=lambda *_: None)

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        return 0


class _QuickFlags(Flags):  # type: ignore[misc]
    """Each operator is looked up by them. numba's own take a tenth of the time to compare."""

    def __hash__(self) -> int:
        return 0

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, Flags) and bool(self._values == other._values)


class _Compiler(Compiler):  # type: ignore[misc]
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        flags, self.state.flags = self.state.flags, _QuickFlags()
        self.state.flags._values.update(flags._values)


class _CalleeCompiler(_Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.library = _CalleeLibrary(self.state.targetctx.codegen(), "callee")


def _is_constant(value: object) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_constant, value))
    return isinstance(value, int | float | str | np.generic | np.dtype | np.ndarray)


@cache
def _source(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


class _Progress(event.Listener):  # type: ignore[misc]
    """Reports that kernels are being compiled, which would otherwise look like a hang."""

    def __init__(self) -> None:
        self._done = 0
        self._next_report = 0.0

    def on_start(self, started: Any) -> None:
        if self._is_ours(started) and time.monotonic() > self._next_report:
            self._next_report = time.monotonic() + _PROGRESS_SECONDS
            logging.getLogger("sdrn_memory").warning(
                "sdrn_memory is compiling its kernels, once for this install: %d done", self._done
            )

    def on_end(self, ended: Any) -> None:
        self._done += self._is_ours(ended)

    @staticmethod
    def _is_ours(compiling: Any) -> bool:
        return str(compiling.data["dispatcher"].py_func.__module__).startswith("sdrn_memory.")


event.register("numba:compile", _Progress())
