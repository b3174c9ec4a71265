"""The ways in which a memory can refuse. Each is a ValueError or an OSError with one line."""


class NotFoundError(FileNotFoundError, ValueError):
    """No memory file or episode goes by that name or id."""


class AlreadyExistsError(FileExistsError, ValueError):
    """A file is in the way, and overwriting was not asked for."""


class StorageError(OSError):
    """The file could not be read or written."""


class DiskError(StorageError):
    """The disk is full, or failing."""


class LockedError(StorageError):
    """Another writer has the file."""


class ReadOnlyError(ValueError):
    """The memory was opened read-only, and the call would change it."""


class UnreadableError(ValueError):
    """The file is not a memory that this version can read."""


class DamagedError(UnreadableError):
    """The file is truncated, or its contents fail their checks."""


class ForeignError(UnreadableError):
    """The file is something other than a memory."""


class NewerFormatError(UnreadableError):
    """The file was written in a later format."""


class MismatchError(ValueError):
    """The file's model or channels differ from the given network's."""
