"""The services' result codes, and the exception that each stands for."""

from typing import Any

from sdrn_memory.core import errors

# The most particular first: the server takes the first that fits.
EXCEPTIONS: dict[str, type[Exception]] = {
    "NOT_FOUND": errors.NotFoundError,
    "ALREADY_EXISTS": errors.AlreadyExistsError,
    "READ_ONLY": errors.ReadOnlyError,
    "BAD_FILE": errors.UnreadableError,
    "MISMATCH": errors.MismatchError,
    "STORAGE_ERROR": OSError,
    "INVALID_REQUEST": ValueError,
    "INTERNAL_ERROR": RuntimeError,
}


def failure(response_type: Any, error: Exception) -> Any:
    """The response that reports an exception."""
    fitting = (name for name, kind in EXCEPTIONS.items() if isinstance(error, kind))
    name = next((name for name in fitting if hasattr(response_type, name)), "INTERNAL_ERROR")
    return response_type(success=False, code=getattr(response_type, name), message=str(error))


def raise_for(response: Any) -> None:
    """Raise the exception that a response reports, if any."""
    for name, kind in EXCEPTIONS.items():
        if response.code == getattr(response, name, None):
            raise kind(response.message)
