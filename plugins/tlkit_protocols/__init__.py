"""What a method may see of the target, and which rows score it."""

import tlkit
from tlkit_protocols import field
from tlkit_protocols.class_sets import LabelShift, OpenSet, Partial
from tlkit_protocols.supervision import FewShot, Inductive, Paired, Transductive

__all__ = ["FewShot", "Inductive", "LabelShift", "OpenSet", "Paired", "Partial", "Transductive"]


@tlkit.hookimpl
def tlkit_protocols() -> list[type[tlkit.Protocol]]:
    return [
        Transductive,
        Inductive,
        FewShot,
        Paired,
        OpenSet,
        Partial,
        LabelShift,
        *field.PROTOCOLS,
    ]


@tlkit.hookimpl
def tlkit_roles() -> tlkit.Roles:
    return {
        "protocol:unlabelled": [Transductive],
        "protocol:held-out": [Inductive],
        "protocol:shots": [FewShot],
        "protocol:pairs": [Paired],
        "protocol:open-set": [OpenSet],
    }
