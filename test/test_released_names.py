"""A program that follows the manual of release 0.1.0 finds every name that it uses."""

from importlib import import_module
from importlib.util import find_spec
from operator import attrgetter

import pytest

from sdrn_memory import Channel, Memory
from sdrn_memory.networks import MODELS

MODULES = {
    "sdrn_memory": "Channel Memory QuadraticART RobustSDRN SDRN",
    "sdrn_memory.memory": "AlreadyExistsError DamagedError ForeignError LockedError MismatchError "
    "NewerFormatError NotFoundError ReadOnlyError StorageError UnreadableError",
    "sdrn_memory.cli.report": "write_report",
    "sdrn_memory.estimator": "SDRNClusterer",
    "sdrn_memory.msg": "Category CategoryInfo ChannelValues Episode EpisodeRecollection Event "
    "Feature Grouping Recollection",
    "sdrn_memory.srv": "BeginEpisode EndEpisode Forget GetCategories GetHierarchy Load "
    "NextCategories Query QueryEpisodes Reset Save SetLabel",
    "sdrn_memory.ros": " ".join(
        f"MemoryClient.{call}"
        for call in (
            *("begin_episode", "categories", "end_episode", "forget", "hierarchy", "load"),
            *("next_categories", "recall", "recall_episodes", "reset", "resolve", "save"),
            "set_label",
        )
    ),
}
NEEDS = {"estimator": "sklearn", "msg": "rclpy", "srv": "rclpy", "ros": "rclpy"}
NETWORK = """categories copy dendrogram label learn_many learn_one merges predict_many predict_one
    resolve resolve_many set_label tune warm_up"""
MEMORY = """begin_episode close end_episode episode episodes event_tables events flush forget
    history info learning locked network network_copy next_categories observe on_event open read
    recall recall_episodes save set_label status tune widen"""


@pytest.mark.parametrize("module", MODULES)
def test_the_modules_have_their_names(module):
    if need := NEEDS.get(module.rpartition(".")[2]):
        pytest.importorskip(need, reason=f"{module} needs {need}")
    assert all(attrgetter(name)(import_module(module)) for name in MODULES[module].split())


@pytest.mark.parametrize("module", ["sdrn_memory.cli.__main__", "sdrn_memory.config.manual"])
def test_the_modules_that_are_run_exist(module):
    assert find_spec(module)


@pytest.mark.parametrize("model", ["robust", "sdrn", "quadratic"])
def test_a_network_and_its_memory_have_their_calls(model, tmp_path):
    network = MODELS[model]([Channel("pose", 2)])
    with Memory.open(tmp_path / "memory.db", network) as memory:
        assert [name for name in NETWORK.split() if not hasattr(network, name)] == []
        assert [name for name in MEMORY.split() if not hasattr(memory, name)] == []
