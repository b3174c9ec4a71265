"""Each service's type, and its name under the node's."""

from typing import Any

from sdrn_memory import srv

SERVICES: dict[Any, str] = {
    srv.BeginEpisode: "begin_episode",
    srv.EndEpisode: "end_episode",
    srv.Forget: "forget",
    srv.GetCategories: "get_categories",
    srv.GetHierarchy: "get_hierarchy",
    srv.Load: "load",
    srv.NextCategories: "next_categories",
    srv.Query: "query",
    srv.QueryEpisodes: "query_episodes",
    srv.Reset: "reset",
    srv.Save: "save",
    srv.SetLabel: "set_label",
}
