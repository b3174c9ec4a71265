"""The versions that `colcon build` fetches."""

import runpy
from importlib import metadata
from pathlib import Path
from types import SimpleNamespace

import pytest
from packaging.requirements import Requirement

pytest.importorskip("tomllib", reason="Python 3.10 reads pyproject.toml only with ROS's toml")

fetch = SimpleNamespace(
    **runpy.run_path(str(Path(__file__).parents[1] / "cmake/fetch_libraries.py"))
)


def system(monkeypatch, **versions):
    def version(name):
        if name not in versions:
            raise metadata.PackageNotFoundError(name)
        return versions[name]

    monkeypatch.setattr(metadata, "version", version)


def test_every_library_has_a_pin_within_its_range(monkeypatch):
    system(monkeypatch)
    wanted = fetch.requirements([])[:-1]
    pinned = {each.name: each.specifier for each in map(Requirement, fetch.pins(wanted))}
    for each in map(Requirement, wanted):
        (pin,) = pinned[each.name]
        assert pin.operator == "==" and pin.version in each.specifier


@pytest.mark.parametrize(("numba", "fetched"), [("0.55.1", ["numba", "llvmlite"]), ("0.64.0", [])])
def test_the_systems_copy_stays_if_it_will_do(monkeypatch, numba, fetched):
    system(monkeypatch, numba=numba)
    assert [Requirement(each).name for each in fetch.pins(["numba>=0.59"])] == fetched
