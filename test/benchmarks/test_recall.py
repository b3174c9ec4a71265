"""The recall targets, on the public data sets."""

import pytest

from benchmarks.datasets import load
from benchmarks.recall import episode_recall, episode_sets, place_recall


@pytest.mark.parametrize("index", range(4))
def test_episodes_are_recalled_about_as_well_as_from_every_raw_sample(data_dir, index):
    result = episode_recall(episode_sets(data_dir)[index], seeds=2)
    assert result.ours >= result.raw - 0.05
    assert result.name != "robotasks9" or result.events_per_sample <= 0.25


def test_places_are_recalled_about_as_well_as_from_every_raw_sample(data_dir):
    result = place_recall(load(data_dir, "intel"))
    assert result.ours >= 0.9 * result.raw > 0
