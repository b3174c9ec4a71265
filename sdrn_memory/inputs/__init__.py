"""From messages, bags and tables to samples. Takes rclpy's and rosbags' messages alike."""

from sdrn_memory.inputs.intake import ChannelStatus
from sdrn_memory.inputs.options import Sampling, Source
from sdrn_memory.inputs.pipeline import Pipeline

__all__ = ["ChannelStatus", "Pipeline", "Sampling", "Source"]
