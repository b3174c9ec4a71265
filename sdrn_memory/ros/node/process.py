"""Running the node in a process of its own, out of reach of any real robot."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import IO

# Domain ids above 101 collide with Linux's ephemeral ports, and 0 is every robot's default.
PRIVATE_DOMAINS = range(20, 101)


def isolated_environment(ros_home: Path) -> dict[str, str]:
    """Variables that keep DDS on loopback, in a domain and a ROS home of this process's own."""
    humble = {"ROS_LOCALHOST_ONLY": "1"} if os.environ.get("ROS_DISTRO") == "humble" else {}
    return {
        **humble,
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_DISCOVERY_SERVER": "",
        "ROS_STATIC_PEERS": "",
        "ROS_DOMAIN_ID": str(PRIVATE_DOMAINS[os.getpid() % len(PRIVATE_DOMAINS)]),
        "ROS_HOME": str(ros_home),
    }


class NodeProcess(subprocess.Popen[bytes]):
    """`memory_node`, stopped on leaving a `with` block."""

    program: Sequence[str] = ("-m", "sdrn_memory.ros.node.main")

    def __init__(
        self,
        params_file: Path,
        ros_args: Sequence[str] = (),
        log: IO[bytes] | None = None,
        folder: Path | None = None,
    ) -> None:
        command = [sys.executable, *self.program]
        command += ["--ros-args", "--params-file", str(params_file), *ros_args]
        super().__init__(command, stdout=log, stderr=log, cwd=folder)

    def stop(self, how: signal.Signals = signal.SIGINT, timeout: float = 10.0) -> int:
        """Signal the node and return its exit code. It is killed if it does not go in time."""
        self.send_signal(how)
        try:
            return self.wait(timeout)
        finally:
            self.kill()

    def __exit__(self, *_: object) -> None:
        self.stop()
