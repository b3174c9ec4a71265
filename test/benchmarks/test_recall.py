"""The recall targets, on the public data sets."""

import pytest

from benchmarks import patrol, routes
from benchmarks.datasets import load
from benchmarks.recall import episode_recall, episode_sets, outcome_likelihoods, place_recall


@pytest.mark.parametrize("index", range(4))
def test_episodes_are_recalled_about_as_well_as_from_every_raw_sample(data_dir, index):
    result = episode_recall(episode_sets(data_dir)[index], seeds=2)
    assert result.ours >= result.raw - 0.05
    assert result.name != "robotasks9" or result.events_per_sample <= 0.25


def test_places_are_recalled_about_as_well_as_from_every_raw_sample(data_dir):
    result = place_recall(load(data_dir, "intel"))
    assert result.ours >= result.raw > 0


def test_the_likelihood_of_an_outcome_is_about_how_often_it_is_right(data_dir):
    right, likelihood = outcome_likelihoods(load(data_dir, "robotasks9"), 0.3)
    assert right >= 0.8
    assert likelihood == pytest.approx(right, abs=0.15)


@pytest.mark.parametrize("embedding", routes.EMBEDDINGS)
def test_views_are_recognised_and_other_places_are_not(data_dir, embedding):
    seen, never_seen = patrol.camera_recognition(data_dir, embedding, slice(200))
    assert seen >= 0.8
    assert never_seen <= 0.05


@pytest.mark.parametrize("name", ["freiburg079", "seattle"])
def test_scans_from_rooms_never_entered_are_not_recognised(data_dir, name):
    seen, never_seen = patrol.scan_recognition(routes.building(data_dir, name), 60)
    assert seen >= 0.7
    assert never_seen <= 0.2


@pytest.mark.parametrize(("index", "least"), list(enumerate([0.97, 0.97, 0.97, 0.8])))
def test_a_camera_finds_its_revisits(data_dir, index, least):
    result = patrol.camera_revisits(routes.walks(data_dir, "dinopatch")[index])
    assert result.right >= least
    assert result.precision >= 0.95
    assert result.recall > 0.5


def test_a_new_route_is_no_revisit(data_dir):
    assert patrol.new_route(data_dir, "dino") <= 0.05


@pytest.mark.parametrize("name", ["intel", "seattle"])
def test_scans_alone_find_their_revisits(data_dir, name):
    result, new = patrol.scan_revisits(routes.building(data_dir, name))
    assert 1 - result.right <= (1 - result.nearest_right) / 4
    assert result.precision >= 0.95
    assert result.recall > 0.5
    assert new <= 0.05


@pytest.mark.parametrize(("name", "sectors"), [("intel", None), ("freiburg079", 36)])
def test_obstacles_are_reported_where_they_are(data_dir, name, sectors):
    found, false = patrol.scan_changes(routes.building(data_dir, name), sectors)
    assert found >= 0.9
    assert false <= 0.03


def test_another_view_from_the_same_pose_is_a_change(data_dir):
    found, false = patrol.camera_changes(data_dir, "dinopatch")
    assert found >= 0.9
    assert false <= 0.03


def test_labels_are_located_where_they_were_given(data_dir):
    assert patrol.located(routes.building(data_dir, "freiburg079")) == 0
