"""Two robots, in two namespaces, each drive half of a real building and then swap memories."""

import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

import shutil

import numpy as np
from ros_bench import EPOCH, Bench
from ros_robot import PERIOD, Robot, shipped

from benchmarks import routes


def send_memory(sender, receiver):
    sender.client.save("outbox", overwrite=True)
    shutil.copy(sender.storage / "outbox.db", receiver.storage / "inbox.db")
    return receiver.client.merge("inbox")


def place_of_each_row(client, count):
    places = np.full(count, -1)
    for offset in range(0, count, 1000):
        for event in (hit.event for hit in client.recall(limit=1000, offset=offset)):
            first, last = ((stamp - EPOCH) // PERIOD - 1 for stamp in (event.start, event.end))
            places[first : last + 1] = event.category
    return places


def test_merged_halves_share_their_places_and_merging_again_takes_nothing(bench, data_dir):
    building = routes.building(data_dir, "freiburg079")
    count = len(building.poses)
    half = count // 2
    with Bench(bench.folder) as other:
        robots = Robot(bench), Robot(other, EPOCH + half * PERIOD)
        for robot, rows, label in zip(
            robots, (slice(half), slice(half, None)), ("north", "south"), strict=True
        ):
            robot.bench.start(shipped("patrol.yaml"))
            robot.drive(building.poses[rows], building.scans[rows])
            robot.bench.client.set_label(label=label)
        own_ids = set(bench.client.categories())

        report = send_memory(other, bench)
        back = send_memory(bench, other)
        again = send_memory(other, bench)

        assert report.events > 0 and back.events > 0 and again.events == 0
        assert report.snapshot in [each.name for each in bench.client.snapshots()]
        assert -1 not in map(bench.client.resolve, own_ids)
        for client in (bench.client, other.client):
            assert client.locate("north").position[:2] == pytest.approx(
                building.poses[half - 1, :2], abs=0.01
            )
            assert client.locate("south").position[:2] == pytest.approx(
                building.poses[-1, :2], abs=0.01
            )
        theirs = bench.client.recall(robot=other.namespace[1:], limit=1000)
        assert theirs and min(hit.event.start for hit in theirs) > EPOCH + half * PERIOD

    places = place_of_each_row(bench.client, count)
    across = building.apart[half:, :half]
    revisits = np.flatnonzero(across.min(axis=1) < 0.5)
    same = places[half + revisits] == places[across[revisits].argmin(axis=1)]
    assert places.min() >= 0 and same.mean() >= 0.85
