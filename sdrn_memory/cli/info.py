"""Show a memory's totals, channels, maps and labels."""

import argparse
from dataclasses import asdict

from sdrn_memory.cli.files import add_memory_argument, read_memory
from sdrn_memory.cli.printing import add_json_argument, print_json, print_table, printable
from sdrn_memory.report.times import moment


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_memory_argument(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    with read_memory(args.memory) as memory:
        info, network, layouts = asdict(memory.info()), memory.network, memory.layouts
        maps = [{"id": m.id, "frame": m.frame, "robot": m.robot} for m in memory.maps()]
        robots = sorted({episode.robot for episode in memory.episodes()} - {""})
    if args.json:
        channels = {
            channel.name: asdict(channel) | {"layout": layouts.get(channel.name, {})}
            for channel in network.channels
        }
        extras = {"settings": network.settings(), "labels": network.labels()}
        print_json(info | {"channels": channels, "maps": maps, "robots": robots} | extras)
        return

    info["model"] += "".join(f", {key} {value}" for key, value in network.settings().items())
    info |= {"channels": None, "maps": None, "robots": ", ".join(robots) or None}
    for key, value in info.items():
        if value is not None:
            print(f"{key:12}{moment(value) if key in ('start', 'end') else printable(str(value))}")
    print()
    print_table(
        [
            {
                "channel": channel.name,
                "kind": channel.kind,
                "size": channel.size or "-",
                "weight": f"{channel.weight:g}",
                "type": layouts.get(channel.name, {}).get("type") or "",
                "frame": layouts.get(channel.name, {}).get("frame_id") or "",
                "model": layouts.get(channel.name, {}).get("model") or "",
                "state": "retired" * channel.retired,
            }
            for channel in network.channels
        ]
    )
    if len(maps) > 1:
        print(f"\nThere are {len(maps)} maps, whose positions are not compared; see `reframe`.")
        print_table([{"map": m["id"], "frame": m["frame"], "robot": m["robot"]} for m in maps])
    if labels := network.labels():
        print()
        print_table([{"category": key, "label": labels[key]} for key in sorted(labels)])
