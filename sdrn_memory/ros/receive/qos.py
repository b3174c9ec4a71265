"""Quality of service: what to ask of publishers, and the standard overrides."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos import (
    DurabilityPolicy,
    HistoryPolicy,
    LivelinessPolicy,
    QoSPolicyKind,
    QoSProfile,
    ReliabilityPolicy,
)
from rclpy.qos_overriding_options import QoSOverridingOptions

PREFIX = "qos_overrides"
# An input's queue in DDS is at least this deep, as what overflows there is hard to count.
DDS_DEPTH = 10_000
NAMED_POLICIES = {
    "durability": DurabilityPolicy,
    "history": HistoryPolicy,
    "liveliness": LivelinessPolicy,
    "reliability": ReliabilityPolicy,
}
COUNTED_POLICIES = ("deadline", "depth", "lifespan", "liveliness_lease_duration")


def latched(depth: int) -> QoSProfile:
    """Reliable, and kept for subscribers that join late."""
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


def matching(offers: Sequence[QoSProfile], is_latched: bool) -> QoSProfile:
    """The strongest request that every offer satisfies. With no offer yet, reliable.

    On a latched topic such as /tf_static, what was sent long ago matters most, and a volatile
    publisher beside the others is left out, as tf2 leaves it.
    """
    wanted = QoSProfile(depth=DDS_DEPTH)
    if any(offer.reliability == ReliabilityPolicy.BEST_EFFORT for offer in offers):
        wanted.reliability = ReliabilityPolicy.BEST_EFFORT
    kept = [offer.durability == DurabilityPolicy.TRANSIENT_LOCAL for offer in offers]
    if (any(kept) or not kept) if is_latched else (any(kept) and all(kept)):
        wanted.durability = DurabilityPolicy.TRANSIENT_LOCAL
    return wanted


def overrides(node: Node, topic: str, role: str) -> dict[str, Any]:
    """The policies that the user set for a topic's "publisher" or "subscription"."""
    given = node.get_parameters_by_prefix(f"{PREFIX}.{node.resolve_topic_name(topic)}.{role}")
    return {policy: parameter.value for policy, parameter in given.items()}


def overriding(policies: Iterable[str]) -> QoSOverridingOptions:
    """rclpy freezes each policy that it is told of, and the rest must follow the offers."""
    return QoSOverridingOptions([QoSPolicyKind[policy.upper()] for policy in policies])


def advertise(node: Node, message_type: type, topic: str, profile: QoSProfile | int) -> Publisher:
    """A publisher that takes the user's overrides."""
    options = overriding(overrides(node, topic, "publisher"))
    return node.create_publisher(message_type, topic, profile, qos_overriding_options=options)


def check_overrides(parameters: Mapping[str, Any]) -> None:
    """Refuse a bad override at the start, not when its topic first appears."""
    for key, value in parameters.items():
        if not key.startswith(f"{PREFIX}."):
            continue
        policy = key.rpartition(".")[2]
        if policy in NAMED_POLICIES:
            allowed = [item.name.lower() for item in NAMED_POLICIES[policy]]
            allowed.remove("unknown")
            if value not in allowed:
                raise ValueError(f"{key} is {value!r}; allowed: {', '.join(allowed)}")
        elif policy not in COUNTED_POLICIES:
            known = ", ".join(sorted([*NAMED_POLICIES, *COUNTED_POLICIES]))
            raise ValueError(f"{key} names no QoS policy; allowed: {known}")
        elif type(value) is not int or value < 0:
            raise ValueError(f"{key} is {value!r}; allowed: a whole number, 0 or more")
