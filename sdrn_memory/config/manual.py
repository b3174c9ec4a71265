"""Writes the settings page: python -m sdrn_memory.config.manual > docs/settings.md"""

from collections.abc import Mapping
from typing import Any

from sdrn_memory.config.declaration import Declaration
from sdrn_memory.config.keys import CHANNEL, GENERAL

_PAGE = """\
# Settings

<!-- Generated: python -m sdrn_memory.config.manual > docs/settings.md -->

One ROS parameter file serves the node (`params_file:=`) and `sdrn-memory learn` (`--config`).

```yaml
/**:
  ros__parameters:
    vigilance: 0.9
    storage: {{directory: /data/memory}}
    channels:
      pose: {{topic: odom, weight: 2, fields: [pose.pose.position.x, pose.pose.position.y]}}
      scan: {{topic: scan}}
```

A dot in a key below is one level of nesting. A wrong key or value stops the start with a message
that names it. Settings marked *live* can be changed with `ros2 param set` while the node runs.

ROS wants the items of a list to be of one type: write `[0.5, 1.0]`, not `[0.5, 1]`, and put `"y"`
and `"n"` in quotes. Inside a `[...]` list, a path with brackets needs quotes too: `["data[0:3]"]`.

## General

{general}

ROS's own `use_sim_time` and `qos_overrides` work as in any node.

## Channels

These keys go under `channels.<name>`. [Inputs](inputs.md) explains how a message becomes a vector,
and how channels of different rates become one sample.

{channel}
"""


def settings_page() -> str:
    """The page, in Markdown."""
    return _PAGE.format(general=_table(GENERAL), channel=_table(CHANNEL))


def _table(declarations: Mapping[str, Declaration]) -> str:
    rows = ["| Key | Default | Allowed | Meaning |", "|---|---|---|---|"]
    for key, each in declarations.items():
        live = " *live*" if each.changeable else ""
        only = f"Model `{'` or `'.join(each.models)}` only. " if each.models else ""
        default = _as_yaml(each.default)
        rows.append(f"| `{key}`{live} | {default} | {each.allowed} | {only}{each.meaning} |")
    return "\n".join(rows)


def _as_yaml(value: Any) -> str:
    if value is None or value == "":
        return ""
    text = ", ".join(value) if isinstance(value, tuple) else str(value)
    return f"`{text.lower()}`"


if __name__ == "__main__":
    print(settings_page(), end="")
