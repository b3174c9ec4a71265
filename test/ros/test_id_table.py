import pytest

pytest.importorskip("rclpy", reason="needs ROS 2, which pip has for Linux on x86-64 only")

from sdrn_memory import msg, srv
from sdrn_memory.ros.client.id_table import IdTable


def state(sequence, living, merges):
    return srv.GetCategories.Response(
        sequence=sequence,
        categories=[msg.CategoryInfo(id=id) for id in living],
        absorbed=list(merges),
        survivors=list(merges.values()),
        next_id=4,
    )


def test_groupings_are_followed_and_the_state_is_fetched_only_after_a_gap_or_a_change():
    states = [state(0, [0, 1, 2, 3], {}), state(3, [0], {1: 0, 2: 0, 3: 0}), state(0, [], {})]
    table = IdTable(lambda: states.pop(0))
    assert table.resolve(3) == 3

    table.on_grouping(msg.Grouping(sequence=1, survivor=2, absorbed=[3]))
    assert (table.resolve(3), table.resolve(9), len(states)) == (2, 9, 2)

    table.on_grouping(msg.Grouping(sequence=3, survivor=0, absorbed=[1]))
    assert table.resolve(3) == 0

    table.on_changed(None)
    assert table.resolve(3) == -1
