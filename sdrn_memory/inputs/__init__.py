"""From messages, bags and tables to samples. Takes rclpy's and rosbags' messages alike."""

from sdrn_memory.inputs.intake import ChannelStatus
from sdrn_memory.inputs.options import Listeners, Sampling, Source, Topic
from sdrn_memory.inputs.pipeline import Pipeline
from sdrn_memory.inputs.topics import topics_of

__all__ = ["ChannelStatus", "Listeners", "Pipeline", "Sampling", "Source", "Topic", "topics_of"]
