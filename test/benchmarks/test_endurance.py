import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

from benchmarks.endurance import week


def test_places_keep_their_ids_and_labels_through_a_bad_week(private_ros, tmp_path):
    days = list(week(tmp_path, patrols=1))

    assert len(days) == 7
    for day in days:
        assert day.same_id >= 0.9, day
        assert (day.rooms_named_rightly, day.false_changes) == (1.0, 0), day
        assert day.samples_stored >= 0.97 * day.samples_sent, day
    assert days[-1].places == days[3].places
