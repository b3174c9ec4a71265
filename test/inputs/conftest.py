import pytest
from input_rig import START, Rig, rclpy_message, rosbags_message


@pytest.fixture(params=[rclpy_message, rosbags_message], ids=["rclpy", "rosbags"])
def make(request):
    """Makes a real message, of each kind in turn."""
    return request.param


@pytest.fixture
def rig(tmp_path):
    """Makes a rig on a new memory, or with `resume` on the memory of the last one."""
    made = []

    def new(channels, resume=False, **general):
        if made:
            made[-1].memory.close()
        name = "0" if resume else len(made)
        made.append(Rig(tmp_path / f"{name}.db", channels, **general))
        return made[-1]

    yield new
    if made:
        made[-1].memory.close()


@pytest.fixture
def convert(rig):
    """Runs messages through a lone channel `c`, a tenth of a second apart."""

    def run(*messages, resume=False, **keys):
        events = [(START + i / 10, "c", message) for i, message in enumerate(messages)]
        return rig({"c": keys}, resume).play(events)

    return run
