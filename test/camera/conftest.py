import pytest
from camera_rig import use_tile_models


@pytest.fixture
def tiles(monkeypatch):
    return use_tile_models(monkeypatch)
