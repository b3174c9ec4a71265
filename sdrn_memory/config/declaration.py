"""What a setting is, and the check of one value against it."""

import difflib
import re
import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sdrn_memory.core.bounds import Bounds

MAX_LIST_LENGTH = 65_536
MAX_TEXT_LENGTH = 1_024
_UNQUOTED = r"[-+]?[\d.]+(e[-+]?\d+)?|[Tt]rue|[Ff]alse"
_TYPE_WORDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}


@dataclass(frozen=True)
class Declaration:
    """One setting. A default of None means unset; `meaning` says what happens then.

    With `many`, a list is allowed too. `form` is a regular expression for text, and the words that
    describe it. `models` names the only models that have the setting.
    """

    type: type
    default: Any
    meaning: str
    bounds: Bounds | None = None
    choices: tuple[str, ...] = ()
    form: tuple[str, str] | None = None
    many: bool = False
    changeable: bool = False
    models: tuple[str, ...] = ()

    @property
    def allowed(self) -> str:
        """The allowed values, in words."""
        words = self.form[1] if self.form else _TYPE_WORDS[self.type]
        if self.choices:
            words = "one of " + ", ".join(self.choices)
        words = f"{words} {self.bounds or ''}".strip()
        return words + (", or a list of them" if self.many else "")

    def check(self, key: str, value: Any) -> Any:
        """The value in its declared type. Lists become tuples, and so does one text of `many`."""
        if not self.many:
            return self._check_one(key, value)
        if isinstance(value, Sequence) and not isinstance(value, str | bytes):
            if not 0 < len(value) <= MAX_LIST_LENGTH:
                raise ValueError(f"{key} must list 1 to {MAX_LIST_LENGTH} items, not {len(value)}")
            items = tuple(self._check_one(key, item) for item in value)
            if self.type is str and len(set(items)) < len(items):
                raise ValueError(f"{key} lists an item twice: {reprlib.repr(value)}")
            return items
        item = self._check_one(key, value)
        return (item,) if self.type is str else item

    def _check_one(self, key: str, value: Any) -> Any:
        if self._allows(value):
            return self.type(value)
        hint = suggestion(value, self.choices) if isinstance(value, str) else ""
        if self.type is str and isinstance(value, int | float):
            hint = "; ROS reads y, n, on, off and digits as text only in quotes"
        elif self.type is not str and isinstance(value, str) and re.fullmatch(_UNQUOTED, value):
            hint = "; write it without quotes"
        raise ValueError(f"{key} must be {self.allowed}, not {reprlib.repr(value)}{hint}")

    def _allows(self, value: Any) -> bool:
        if self.type is bool or isinstance(value, bool):
            return self.type is type(value)
        if self.type is str:
            return (
                isinstance(value, str)
                and len(value) <= MAX_TEXT_LENGTH
                and value.isprintable()
                and (not self.choices or value in self.choices)
                and (not self.form or re.fullmatch(self.form[0], value, re.ASCII) is not None)
            )
        whole = self.type is int and isinstance(value, float) and value.is_integer()
        try:
            (self.bounds or Bounds()).check("", int(value) if whole else value)
        except (ValueError, OverflowError):
            return False
        return True


def suggestion(word: str, known: Iterable[str], likeness: float = 0.6) -> str:
    """A "did you mean" clause for an error message, or nothing if no known word is near."""
    nearest = difflib.get_close_matches(word[:MAX_TEXT_LENGTH].lower(), list(known), 1, likeness)
    return f"; did you mean {nearest[0]}?" if nearest else ""
