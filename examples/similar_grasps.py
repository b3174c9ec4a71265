"""Find the grasp attempts that were like the one in progress, and how they ended.

Your grasping code calls `begin_episode("cup")` before each attempt and `end_episode("slipped")`
after it. Run this during an attempt, to decide whether to go on.
"""

import rclpy
from rclpy.node import Node

from sdrn_memory.ros import MemoryClient


def main() -> None:
    rclpy.init()
    with MemoryClient(Node("similar_grasps")) as memory:
        hits = memory.recall_episodes(limit=3)
    for hit in hits:
        seconds_left = (hit.episode.end - hit.matched.end) / 1e9
        print(
            f"{hit.episode.label} (episode {hit.episode.id}, score {hit.score:.2f}) "
            f"ended {hit.episode.outcome or 'unmarked'}, {seconds_left:.1f} s after this point"
        )
    if not hits:
        print("No attempt is in progress, or there is none to compare it with.")
    rclpy.shutdown()


if __name__ == "__main__":
    main()
