"""Puts the figures together."""

from pathlib import Path

import jinja2

from sdrn_memory.inputs.spatial import spatial_channel
from sdrn_memory.memory import Memory
from sdrn_memory.report.category_map import draw_map
from sdrn_memory.report.channels import contributions
from sdrn_memory.report.growth import draw_growth
from sdrn_memory.report.survey import Survey
from sdrn_memory.report.timeline import Timeline
from sdrn_memory.report.times import duration, moment
from sdrn_memory.report.tree import draw_tree

LISTED_CATEGORIES = 200
LISTED_EPISODES = 200


def render(memory: Memory, map_channel: str) -> str:
    """The page's HTML."""
    place = _place(memory, map_channel)
    survey = Survey(memory)
    timeline = Timeline(survey)
    survey.scan(timeline.add)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(moment=moment, duration=duration, count="{:,}".format)
    return environment.get_template("page.html").render(
        name=memory.path.name,
        info=survey.info,
        vigilance=survey.network.vigilance,
        recorded=timeline.recorded,
        groups=int(survey.tree.groups.max(initial=-1)) + 1,
        frame=memory.layouts.get(place or "", {}).get("frame_id"),
        categories=[survey.category(row) for row in survey.notable()[:LISTED_CATEGORIES]],
        episodes=survey.episodes[::-1][:LISTED_EPISODES],
        map=draw_map(survey, place),
        timeline=timeline.draw(),
        growth=draw_growth(memory.history(), survey.info.samples),
        channels=contributions(survey),
        tree=draw_tree(survey),
    )


def _place(memory: Memory, chosen: str) -> str | None:
    channels = memory.network.channels
    planar = [channel.name for channel in channels if (channel.size or 0) >= 2]
    if chosen and chosen not in planar:
        raise ValueError(f"{chosen!r} is not among the channels of two or more values, {planar}")
    place = spatial_channel(channels, memory.layouts, chosen)
    return place.name if place else None
