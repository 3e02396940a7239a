"""Each node's present state, as `quietnode nodes` lists it and MQTT retains it."""

import time
from dataclasses import dataclass

from quietnode.station.record import Record, timestamp
from quietnode.station.registry import KnownNode, Registry


@dataclass(frozen=True)
class NodeState:
    node: int
    name: str | None
    #: A record's status, or "unheard" or "revoked".
    status: str
    #: The last that was heard, even if the node has gone silent since.
    result: str | float | None
    since: str | None
    last_contact: str | None
    supply_v: float | None
    received: int
    lost: int
    merged: int
    model: str | None
    note: str | None
    severity: float | None
    blamed_feature: str | None

    @classmethod
    def of(cls, node: KnownNode, is_overdue: bool = False) -> "NodeState":
        last = Record.from_json(node.state) if node.state else Record("", node.number, "unheard")
        is_silent = node.is_silent or is_overdue
        return cls(
            node.number,
            node.name,
            "revoked" if not node.key else "silent" if is_silent else last.status,
            last.result,
            last.event_time,
            timestamp(node.heard_at) if node.heard_at else None,
            node.supply_v,
            node.received,
            node.lost,
            node.merged,
            node.model,
            last.note,
            last.severity,
            last.blamed_feature,
        )


def nodes(registry: Registry) -> list[NodeState]:
    """A node that is overdue is silent, whether or not a station has been listening."""

    def is_overdue(node: KnownNode) -> bool:
        last_sign = max(node.heard_at or 0, node.loaded_at or 0)
        return bool(last_sign) and node.is_overdue_after(time.time() - last_sign)

    return [NodeState.of(node, is_overdue(node)) for node in registry.nodes()]
