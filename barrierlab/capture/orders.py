"""What the lab tells the layer, as the plain table that layer/orders.h reads."""

import re
import struct
from collections.abc import Iterable, Mapping, Sequence
from enum import IntFlag
from functools import reduce
from itertools import groupby
from typing import NamedTuple

from barrierlab.path.call_sites import CallSite

NEW, _NOTHING = -1, -2
_HEAD, _ROW = struct.Struct("=6Q"), struct.Struct("=QiI4Q4I")


class Flag(IntFlag):
    """See layer/orders.h."""

    STOP = 1
    EDITS = 2
    CHECKS = 4
    TIMES = 8
    ALTERNATES = 16
    ADDS = 32
    SERIAL = 64
    LISTED = 128


class Row(NamedTuple):
    """One barrier, dependency or semaphore of a call. A semaphore's stages are its first mask."""

    source: int  # its index in the program's call, or NEW
    masks: tuple[int, int, int, int]
    part: int = 0  # a barrier may become several calls
    src: int = 0  # a dependency's subpasses
    dst: int = 0
    flags: int = 0
    sync2: bool = False


Rule = tuple[Row, ...]


class Orders(NamedTuple):
    flags: Flag = Flag(0)
    rules: Mapping[int, Rule] = {}  # by the key of a call
    edition: int = 0  # the layer's notes name it, so that they can be told from those of earlier edits
    seed: int = 0  # for the order of alternating frames


def mixed(hash: int, value: int) -> int:
    """As in layer/table.h."""
    hash = (hash ^ value) * 0x9E3779B97F4A7C15 & (1 << 64) - 1
    return hash ^ hash >> 32


def hashed(values: Iterable[int], start: int = 0) -> int:
    return reduce(mixed, values, start)


def site_hash(stack: Sequence[CallSite]) -> int:
    """As in layer/sites.h: it depends neither on where a module lies nor on where it is loaded."""
    hash = 0
    for (module, offset), _ in groupby((site.module, site.offset) for site in stack):
        if module:
            hash = hashed((*re.split(r"[/\\]", module)[-1].encode(errors="replace"), offset or 0), hash)
    return hash


def packed(orders: Orders, serial: int, draws_from: int) -> bytes:
    rows = [
        _ROW.pack(key, row.source, row.part, *row.masks, row.src, row.dst, row.flags, row.sync2)
        for key, rule in sorted(orders.rules.items())
        for row in rule or (Row(_NOTHING, (0, 0, 0, 0)),)
    ]
    return _HEAD.pack(serial, orders.edition, orders.seed, orders.flags, draws_from, len(rows)) + b"".join(
        rows
    )
