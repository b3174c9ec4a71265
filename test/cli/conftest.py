import command_rig
import pytest


@pytest.fixture
def commands(capsys):
    return command_rig.Commands(capsys)


@pytest.fixture(scope="session")
def patrol(tmp_path_factory):
    """Shared, so no test may change it."""
    return command_rig.patrol(tmp_path_factory.mktemp("patrol") / "patrol.db")
