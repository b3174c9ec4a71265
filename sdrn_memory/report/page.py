"""Puts the figures together."""

from pathlib import Path

import jinja2

from sdrn_memory.core.channel import Channel
from sdrn_memory.memory import Memory
from sdrn_memory.report.category_map import draw_maps
from sdrn_memory.report.channels import contributions
from sdrn_memory.report.growth import draw_growth
from sdrn_memory.report.overview import Overview
from sdrn_memory.report.pictures import EVENTS_FOR_CHANGES, Gallery
from sdrn_memory.report.timeline import EventGrid
from sdrn_memory.report.times import duration, moment
from sdrn_memory.report.tree import draw_tree

LISTED_CATEGORIES = 200
LISTED_EPISODES = 200


def render(memory: Memory, map_channel: str) -> str:
    """The page's HTML."""
    place = _place(memory, map_channel)
    overview = Overview(memory)
    timeline = EventGrid(overview)
    overview.scan(timeline.add)
    gallery = Gallery(memory, overview)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(moment=moment, duration=duration, count="{:,}".format)
    return environment.get_template("page.html").render(
        name=memory.path.name,
        info=overview.info,
        vigilance=overview.network.vigilance,
        recorded=timeline.recorded,
        groups=int(overview.tree.groups.max(initial=-1)) + 1,
        frame=memory.layouts.get(place.name, {}).get("frame") if place else None,
        known_maps=memory.maps(),
        changes=gallery.changes(),
        events_for_changes=EVENTS_FOR_CHANGES,
        places=gallery.places(),
        categories=[overview.category(row) for row in overview.notable()[:LISTED_CATEGORIES]],
        episodes=overview.episodes[::-1][:LISTED_EPISODES],
        maps=draw_maps(overview, place),
        timeline=timeline.draw(),
        growth=draw_growth(memory.history(), overview.info.samples),
        channels=contributions(overview),
        tree=draw_tree(overview),
    )


def _place(memory: Memory, chosen: str) -> Channel | None:
    channels = memory.network.channels
    planar = [channel.name for channel in channels if (channel.size or 0) >= 2]
    if chosen and chosen not in planar:
        raise ValueError(f"{chosen!r} is not among the channels of two or more values, {planar}")
    in_use = sorted(channels, key=lambda channel: channel.retired)
    return next((each for each in in_use if (each.name == chosen if chosen else each.axes)), None)
