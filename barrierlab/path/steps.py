"""Imports every module of the table of commands, and names the usual steps, for `ops.Draw` and the like."""

import importlib
import pkgutil

from barrierlab.path import commands
from barrierlab.path.commands.base import OPS, Control, Step, Work, new_id, use_other_ids
from barrierlab.path.commands.passes import (
    BeginRendering,
    BeginRenderPass,
    EndRendering,
    EndRenderPass,
    NextSubpass,
    PassStep,
)
from barrierlab.path.commands.shaders import Dispatch, Draw, DrawMesh, Drawn, Shaded
from barrierlab.path.commands.synchronization import (
    MAIN_QUEUE,
    WITH_ENTRIES,
    Acquire,
    Barrier,
    HostResetEvent,
    HostSetEvent,
    HostSignal,
    HostStep,
    HostWait,
    Present,
    ResetEvent,
    SetEvent,
    Submit,
    WaitEvent,
    WaitIdle,
    is_maintained,
)
from barrierlab.path.commands.transfers import (
    Blit,
    ClearImage,
    Copy,
    FillBuffer,
    HostRead,
    HostWrite,
    Resolve,
    Transfer,
    UpdateBuffer,
)

__all__ = [
    "MAIN_QUEUE",
    "OPS",
    "WITH_ENTRIES",
    "Acquire",
    "Barrier",
    "BeginRenderPass",
    "BeginRendering",
    "Blit",
    "ClearImage",
    "Control",
    "Copy",
    "Dispatch",
    "Draw",
    "DrawMesh",
    "Drawn",
    "EndRenderPass",
    "EndRendering",
    "FillBuffer",
    "HostRead",
    "HostResetEvent",
    "HostSetEvent",
    "HostSignal",
    "HostStep",
    "HostWait",
    "HostWrite",
    "NextSubpass",
    "PassStep",
    "Present",
    "ResetEvent",
    "Resolve",
    "SetEvent",
    "Shaded",
    "Step",
    "Submit",
    "Transfer",
    "UpdateBuffer",
    "WaitEvent",
    "WaitIdle",
    "Work",
    "is_maintained",
    "new_id",
    "use_other_ids",
]  # fmt: skip

for _module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{_module.name}")
