import command_rig
import pytest


@pytest.fixture
def commands(capsys):
    return command_rig.Commands(capsys)


@pytest.fixture
def learner(capsys, tmp_path):
    return command_rig.Learner(capsys, tmp_path)


@pytest.fixture(scope="session")
def corridor(tmp_path_factory):
    """Shared, so no test may change it."""
    return command_rig.corridor(tmp_path_factory.mktemp("corridor") / "corridor.db")


@pytest.fixture(scope="session")
def patrol(tmp_path_factory):
    """Shared, so no test may change it."""
    return command_rig.patrol(tmp_path_factory.mktemp("patrol") / "patrol.db")
