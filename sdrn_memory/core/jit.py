"""The decorators that compile the hot loops with numba and cache them on disk."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile a function that may allocate arrays. It releases the GIL."""
    return _compile(function, nogil=True, _nrt=True)


def lean_kernel(function: Function) -> Function:
    """Compile a function that allocates nothing, so that passing arrays to it counts no references.

    It keeps the GIL: a call of microseconds could wait milliseconds to get it back.
    """
    return _compile(function, _nrt=False)


def inline_kernel(function: Function) -> Function:
    """A lean kernel for the path of every sample, where a call with many arrays costs too much."""
    return _compile(function, _nrt=False, forceinline=True)


def sum_kernel(function: Function) -> Function:
    """An inline kernel whose sums may be taken in any order, which lets them use SIMD."""
    return _compile(function, _nrt=False, forceinline=True, fastmath={"reassoc", "contract"})


def template(function: Function) -> Function:
    """Paste a function into its callers.

    Only so can it take kernels as arguments and be cached, or return a view to a lean kernel.
    """
    return _compile(function, inline="always")


def bind(function: Function, *arguments: Any) -> Function:
    """Compile or load a kernel for such arguments; return an entry that skips the type checks."""
    signature = tuple(numba.typeof(argument) for argument in arguments)
    return cast(Function, cast(Any, function).compile(signature))


def _compile(function: Function, **options: Any) -> Function:
    # numba notices a change only in the function's own file, but names the cache after the
    # function. So the name gets a digest of this file and of the kernels that it imports.
    imported = sorted(
        value.__qualname__
        for value in function.__globals__.values()
        if is_jitted(value) and value.__module__ != function.__module__
    )
    sources = _source(__file__) + _source(function.__code__.co_filename) + "".join(imported)
    function.__qualname__ += "_" + hashlib.sha256(sources.encode()).hexdigest()[:8]
    options = {"error_model": "numpy", "fastmath": False, **options}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Neither the install nor the user's cache folder can be written.
        return cast(Function, numba.njit(**options)(function))


@cache
def _source(path: str) -> str:
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()
