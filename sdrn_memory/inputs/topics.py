"""Which topics a set of channels reads. A TF channel spans two, and channels may share one."""

from collections.abc import Sequence

from sdrn_memory.inputs.options import Source, Topic

TF_TYPE = "tf2_msgs/TFMessage"
_STATIC = "_static"


def tf_keys(source: Source) -> tuple[str, str]:
    """What a TF channel's moving and static transforms are fed as. No channel has such a name."""
    key = f"tf:{source.topic if source.tf else ''}"
    return key, f"static {key}"


def topics_of(sources: Sequence[Source]) -> list[Topic]:
    """Each topic once."""
    found: dict[tuple[tuple[str, ...], str], Topic] = {}

    def add(topic: Topic) -> None:
        if old := found.get((topic.names, topic.type)):
            keys = tuple(dict.fromkeys(old.keys + topic.keys))
            topic = old._replace(keys=keys, channels=old.channels + topic.channels)
        found[topic.names, topic.type] = topic

    for source in sources:
        name = source.name
        if source.tf:
            for topic in _tf_topics(source):
                add(topic)
        else:
            add(Topic((source.topic,), source.type, (name,), (name,), f"channels.{name}.topic"))
    if len(sources) > 1 and not any(source.tf for source in sources):
        # It tells how a lidar is mounted on the body whose pose another channel gives.
        add(_tf_topics(sources[0]._replace(topic=""))[1]._replace(channels=()))
    return list(found.values())


def _tf_topics(source: Source) -> tuple[Topic, Topic]:
    # Nav2 moves TF into a robot's namespace, while tf2's own default is the global topic.
    names = (source.topic,) if source.topic else ("tf", "/tf")
    key, static_key = tf_keys(source)
    moving = Topic(names, TF_TYPE, (key,), (source.name,), f"channels.{source.name}.tf")
    static = tuple(name + _STATIC for name in names)
    return moving, moving._replace(names=static, keys=(static_key,), latched=True, optional=True)
