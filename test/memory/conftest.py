import pytest
from memory_rig import network

from sdrn_memory.memory import Memory


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.db"


@pytest.fixture
def memory(path):
    with Memory.open(path, network()) as memory:
        yield memory


@pytest.fixture(params=["unsaved", "saved"])
def settle(request):
    """Runs a test on events that are still in RAM, and again on events that are in the file."""
    return Memory.flush if request.param == "saved" else lambda memory: None
