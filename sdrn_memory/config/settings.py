"""A validated set of settings."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sdrn_memory.config.declaration import Declaration, suggestion
from sdrn_memory.config.keys import CHANNEL, GENERAL
from sdrn_memory.core.limits import MAX_CHANNELS

Origins = str | Mapping[str, str]
"""The file that all settings came from, or each key's."""

_NEAR_MISS = 0.8
_SECTIONS = {"channels", *(key.partition(".")[0] for key in GENERAL if "." in key)}
# Left outside its section and passed over, one of these would put the stored memory at risk.
_STORAGE_KEYS = [key.removeprefix("storage.") for key in GENERAL if key.startswith("storage.")]
_ROS_OWN_KEYS = re.compile(r"use_sim_time|start_type_description_service|qos_overrides\..*")
_CHANNEL_KEY = re.compile(r"channels\.([^.]*)\.(.*)", re.DOTALL)
_CHANNEL_NAME = re.compile(r"[\w-]{1,64}")
_NO_CHANNELS = (
    "no channels are set: give at least channels.<name>.topic. If your YAML file has them, the "
    "node name at its top does not match this node's full name, as happens under a namespace: "
    "write /** there"
)


class Settings:
    """Every setting by its dotted key, as in `settings["storage.directory"]`. Immutable.

    Each way of making one raises ValueError with the key at fault, its file and what is allowed.

    Attributes:
        foreign_keys: The given keys that were passed over as another node's.
    """

    def __init__(self, flat: Mapping[str, Any], origins: Origins = "") -> None:
        """Use `from_parameters` or `from_yaml`."""
        self._origins = origins
        given = {
            key: value
            for key, value in flat.items()
            if value is not None and not _ROS_OWN_KEYS.fullmatch(key)
        }
        self.foreign_keys = tuple(filter(is_foreign, given))
        with self.naming_files():
            self.channel_names = _channel_names(given)
            self._declared = dict(GENERAL)
            for name in self.channel_names:
                self._declared |= {f"channels.{name}.{key}": each for key, each in CHANNEL.items()}
            self._given = {
                key: self._declaration(key).check(key, value)
                for key, value in given.items()
                if key not in self.foreign_keys
            }
            if directory := self["storage.directory"]:
                self._given["storage.directory"] = _expanded(directory)
            self._check_together()

    @classmethod
    def from_parameters(cls, flat: Mapping[str, Any], origins: Origins = "") -> Settings:
        """From dotted keys, as ROS gives them; None is unset. `origins` names their files."""
        return cls(flat, origins)

    @classmethod
    def from_yaml(cls, path: str | Path, node: str | None = None) -> Settings:
        """From a ROS parameter file. `node`, a full name, chooses among several memory nodes."""
        from sdrn_memory.config.parameter_file import read_parameters

        return cls(read_parameters(Path(path), node).parameters, str(path))

    @contextmanager
    def naming_files(self) -> Iterator[None]:
        """Put the name of the file in front of a ValueError that names a setting from it."""
        try:
            yield
        except ValueError as error:
            file = self._file_of(str(error))
            if not file or str(error).startswith(f"{file}: "):
                raise
            raise ValueError(f"{file}: {error}") from None

    def _file_of(self, error: str) -> str:
        origins = self._origins
        if not isinstance(origins, str):
            # A key that is missing is missing from the file that has the rest of its channel.
            for files in (origins, {key.rpartition(".")[0]: origins[key] for key in origins}):
                if named := [key for key in files if key and key in error]:
                    return files[min(named, key=lambda key: (error.find(key), -len(key)))]
            origins = " and ".join(dict.fromkeys(origins.values()))
        is_about_settings = any(key in error for key in (*GENERAL, "channels", "not a setting"))
        return origins if is_about_settings else ""

    def __getitem__(self, key: str) -> Any:
        """The value, or the default. Lists are tuples."""
        return self._given.get(key, self._declared[key].default)

    def channel(self, name: str) -> dict[str, Any]:
        """One channel's settings, by their short keys."""
        return {key: self[f"channels.{name}.{key}"] for key in CHANNEL}

    @property
    def weights(self) -> dict[str, float]:
        """Each channel's weight."""
        return {name: self[f"channels.{name}.weight"] for name in self.channel_names}

    def declarations(self) -> Iterator[tuple[str, Any, Declaration]]:
        """Key, value (None if unset) and declaration of each setting that the model has."""
        for key, declaration in self._declared.items():
            if not declaration.models or self["model"] in declaration.models:
                value = self[key]
                yield key, list(value) if isinstance(value, tuple) else value, declaration

    def changed(self, changes: Mapping[str, Any]) -> Settings:
        """New settings with these changes, which must be ones that a running node can take."""
        given = dict(self._given)
        for key, value in changes.items():
            if _ROS_OWN_KEYS.fullmatch(key):
                continue
            declaration = self._declaration(key)
            given[key] = declaration.check(key, value)
            if not declaration.changeable and given[key] != self[key]:
                raise ValueError(
                    f"{key} cannot change while the node runs; only vigilance, learning and "
                    "channels.<name>.weight can"
                )
        return Settings(given)

    def _declaration(self, key: str) -> Declaration:
        if key in self._declared:
            return self._declared[key]
        shown = repr(key[:200])
        if match := _CHANNEL_KEY.match(key):
            if match[1] not in self.channel_names:
                raise ValueError(f"{shown}: the channels are {', '.join(self.channel_names)}")
            hint = suggestion(match[2], CHANNEL) or f"; a channel has {', '.join(CHANNEL)}"
        elif key == "channels" or key.startswith("channels."):
            hint = "; a channel is written as channels: {<name>: {topic: <topic>}}"
        else:
            last_word = key.rpartition(".")[2]
            misplaced = [known for known in self._declared if known.endswith(f".{last_word}")]
            if key.count(".") == 2 and last_word in CHANNEL:
                misplaced = ["channels." + key.partition(".")[2]]
            hint = f"; did you mean {misplaced[0]}?" if misplaced else suggestion(key, GENERAL)
            hint = hint or f"; the settings are {', '.join(GENERAL)} and channels"
        raise ValueError(f"{shown} is not a setting{hint}")

    def _check_together(self) -> None:
        if not self.channel_names:
            raise ValueError(_NO_CHANNELS)
        for key in self._given:
            models = self._declared[key].models
            if models and self["model"] not in models:
                raise ValueError(f"{key} is only for model {' or '.join(models)}")
        for key in ("sampling.trigger", "markers.channel"):
            if self[key] and self[key] not in self.channel_names:
                names = ", ".join(self.channel_names)
                raise ValueError(f"{key} must be one of the channels {names}, not {self[key]!r}")
        if self["sampling.rate"] and self["sampling.trigger"]:
            raise ValueError("sampling.rate and sampling.trigger both set the pace: keep one")
        for name in self.channel_names:
            self._check_channel(name)
        if not any(self.weights.values()):
            raise ValueError("channels.<name>.weight must be above 0 for at least one channel")

    def _check_channel(self, name: str) -> None:
        values = self.channel(name)
        key = f"channels.{name}"
        if not (values["topic"] or values["tf"] or values["columns"]):
            raise ValueError(f"{key}.topic is missing: give a topic name, or tf: [map, base_link]")
        if values["tf"]:
            if len({frame.lstrip("/") for frame in values["tf"]} - {""}) != 2 or values["tf"][2:]:
                raise ValueError(f"{key}.tf must be two frames, as in [map, base_link]")
            for other in ("type", "frame_id", "child_frame_id", "joints", "reduce"):
                if values[other] != CHANNEL[other].default:
                    raise ValueError(f"{key}.{other} is for messages, and does not go with tf")
        mount = values["mount"]
        if mount is not None and not (isinstance(mount, tuple) and len(mount) == 3):
            raise ValueError(f"{key}.mount must be three numbers: [x, y, yaw]")
        if values["kind"] in ("place", "discrete") and values["reduce"] not in (
            ("latest",),
            ("mean",) * (values["kind"] == "place"),
        ):
            raise ValueError(f"{key}.reduce does not suit kind {values['kind']}: leave one out")
        alone = len(self.channel_names) == 1 and not self["sampling.rate"]
        if "std" in values["reduce"] and (alone or self["sampling.trigger"] == name):
            raise ValueError(
                f"channels.{name}.reduce: std would always be 0, as each of its messages makes a "
                "sample; set the pace with sampling.rate"
            )


def is_foreign(key: str) -> bool:
    """Whether a key may be another node's: it is in no section of ours, and like no key of ours."""
    section, dot, _ = key.partition(".")
    return not (
        section in _SECTIONS
        or _ROS_OWN_KEYS.fullmatch(key)
        or suggestion(key, [*GENERAL, *_STORAGE_KEYS], _NEAR_MISS)
        or (dot and suggestion(section, _SECTIONS, _NEAR_MISS))
    )


def _channel_names(keys: Iterable[str]) -> tuple[str, ...]:
    # ROS does not keep the order of a file, so only sorting gives the same order everywhere.
    names = sorted({match[1] for match in map(_CHANNEL_KEY.match, keys) if match})
    if len(names) > MAX_CHANNELS:
        raise ValueError(f"channels: at most {MAX_CHANNELS} are allowed, not {len(names)}")
    for name in names:
        if not _CHANNEL_NAME.fullmatch(name):
            raise ValueError(
                f"channels: a name must be 1 to 64 letters, digits, _ or -, not {name[:80]!r}"
            )
    return tuple(names)


def _expanded(directory: str) -> str:
    expanded = os.path.expandvars(directory)
    if unset := re.search(r"\$[{(]?\w+[})]?", expanded):
        raise ValueError(f"storage.directory: {unset[0]} is not a variable of the environment")
    return os.path.expanduser(expanded)  # noqa: PTH111  Path would raise for an unknown user.
