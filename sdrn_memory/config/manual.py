"""Writes the settings page: python -m sdrn_memory.config.manual > docs/settings.md"""

from collections.abc import Mapping
from typing import Any

from sdrn_memory.config.declaration import Declaration
from sdrn_memory.config.keys import CHANNEL, GENERAL

_TYPES = {bool: "boolean", float: "number", str: "text"}
_PAGE = """\
# Settings

<!-- Generated: python -m sdrn_memory.config.manual > docs/settings.md -->

One ROS parameter file serves the node (`params_file:=`) and `sdrn-memory learn` (`--config`).

```yaml
/**:
  ros__parameters:
    storage: {{directory: /data/memory}}
    channels:
      pose: {{tf: [map, base_link], weight: 2}}
      scan: {{topic: scan}}
```

A dot is one level of nesting. A wrong key or value stops the start, naming itself and its file.
Under `/**`, a key unlike any of these is left to other nodes. *Live* settings follow
`ros2 param set`. `use_sim_time` and `qos_overrides` work as usual.

A key marked (list) takes one value or several. ROS wants these to be of one type:
`[0.5, 1.0]`, `["x", "y"]`, `["data[0:3]"]`.

## General

{general}

## Channels

These go under `channels.<name>`, and [Inputs](inputs.md) explains them. A channel needs only
`topic` or `tf`.

{channel}
"""


def settings_page() -> str:
    """The page, in Markdown."""
    return _PAGE.format(general=_table(GENERAL), channel=_table(CHANNEL))


def _table(declarations: Mapping[str, Declaration]) -> str:
    rows = ["| Key | Default | Allowed | Meaning |", "|---|---|---|---|"]
    for key, each in declarations.items():
        live = " *live*" if each.changeable else ""
        only = f"For `{'`, `'.join(each.models)}`. " if each.models else ""
        cells = f"`{key}`{live}", _as_yaml(each.default), _allowed(each), only + each.meaning
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)


def _allowed(each: Declaration) -> str:
    words = ", ".join(each.choices) or str(each.bounds or "").replace("<= ", "≤").replace(
        ">= ", "≥"
    )
    words = words.replace("> ", ">").replace(" and ", ", ") or _TYPES[each.type]
    return words + " (list)" * each.many


def _as_yaml(value: Any) -> str:
    if value is None or value == "":
        return ""
    text = ", ".join(value) if isinstance(value, tuple) else str(value)
    return f"`{text.lower()}`"


if __name__ == "__main__":
    print(settings_page(), end="")
