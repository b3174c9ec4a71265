"""Tell how the grasp attempt in progress is likely to end, from the attempts most like it.

With config/arm.yaml, your grasping code calls `begin_episode("cup")` before each attempt and
`end_episode("slipped")` after it. Run this during an attempt, to decide whether to go on.
"""

import rclpy
from rclpy.node import Node

from sdrn_memory.ros import MemoryClient


def main() -> None:
    rclpy.init()
    with MemoryClient(Node("similar_grasps")) as memory:
        outcomes = memory.outcomes()
        hits = memory.recall_episodes(limit=3, marked=True)
    for outcome, likelihood in outcomes.items():
        print(f"{outcome}: {likelihood:.0%}")
    for hit in hits:
        seconds_left = (hit.episode.end - hit.matched.end) / 1e9
        print(
            f"Like episode {hit.episode.id} ({hit.episode.label}, score {hit.score:.2f}), which "
            f"ended {hit.episode.outcome or 'unmarked'}, {seconds_left:.1f} s after this point"
        )
    if not hits:
        print("No attempt is in progress, or there is none to compare it with.")
    rclpy.shutdown()


if __name__ == "__main__":
    main()
