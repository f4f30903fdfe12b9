"""Steps and their parts in a few words, for lists and messages."""

from barrierlab.path import steps as ops
from barrierlab.path.commands.base import ref_text as ref_text
from barrierlab.path.commands.synchronization import HostResetEvent, HostSetEvent, HostSignal
from barrierlab.path.parts import Entry, Masks, SemaphoreUse
from barrierlab.path.resources import SWAPCHAIN
from barrierlab.spec.names import mask_text

_MOST_LINES = 16


def is_sync(step: ops.Step | type[ops.Step]) -> bool:
    """Whether ordering other steps is all that it does."""
    kind = step if isinstance(step, type) else type(step)
    return not (kind.is_work or issubclass(kind, ops.PassStep | ops.Acquire | ops.Present))


def masks_text(masks: Masks) -> str:
    source = f"{mask_text(masks.src_stage)}/{mask_text(masks.src_access)}"
    return f"{source} > {mask_text(masks.dst_stage)}/{mask_text(masks.dst_access)}"


def entry_text(entry: Entry) -> str:
    text = f"{ref_text(entry.resource) if entry.resource else 'global'}: {masks_text(entry)}"
    if entry.transitions:
        text += f", {entry.old_layout} > {entry.new_layout}"
    if entry.src_queue:
        text += f", queue {entry.src_queue} > {entry.dst_queue}"
    return text


def _entries(entries: tuple[Entry, ...]) -> str:
    if len(entries) != 1:
        names = (ref_text(entry.resource) if entry.resource else "global" for entry in entries)
        return f"({', '.join(names) or 'empty'})"
    entry = entries[0]
    stages = f"{mask_text(entry.src_stage)} > {mask_text(entry.dst_stage)}"
    return f"{ref_text(entry.resource)}: {stages}" if entry.resource else stages


def _semaphores(verb: str, uses: tuple[SemaphoreUse, ...]) -> list[str]:
    return [f"{verb} {use.semaphore}{'' if use.value is None else f' = {use.value}'}" for use in uses]


def _other_images(*names: str) -> tuple[str, ...]:
    """The usual swapchain goes without saying."""
    return () if names == (SWAPCHAIN,) else names


def step_title(step: ops.Step) -> str:
    return step.op.replace("_", " ").capitalize()


def step_detail(step: ops.Step) -> str:
    match step:
        case ops.Barrier():
            return _entries(step.barriers)
        case ops.SetEvent():
            return f"{step.event}, {_entries(step.barriers)}"
        case ops.WaitEvent():
            return ", ".join((*step.events, *([_entries(step.barriers)] if step.barriers else [])))
        case ops.ResetEvent() | HostSetEvent() | HostResetEvent():
            return step.event
        case HostSignal():
            return f"{step.semaphore} = {step.value}"
        case ops.Submit():
            queue = [] if step.queue == ops.MAIN_QUEUE else [f"to {step.queue}"]
            return ", ".join(queue + _semaphores("wait", step.wait) + _semaphores("signal", step.signal))
        case ops.Acquire():
            signals = filter(None, (step.signal, step.fence and f"fence {step.fence}"))
            return ", ".join((*_other_images(step.image.name), *(f"signal {name}" for name in signals)))
        case ops.Present():
            return ", ".join((*_other_images(*step.images), *(f"wait {name}" for name in step.wait)))
        case ops.HostWait():
            return f"{step.semaphore} = {step.value}" if step.semaphore else step.fence or step.event or ""
        case ops.WaitIdle():
            return step.queue or ""
    return step.detail()


def step_text(step: ops.Step) -> str:
    return f"{step_title(step)} {step_detail(step)}".rstrip()


def step_lines(step: ops.Step) -> list[str]:
    """A step, and then each of its entries, dependencies or semaphores with the full masks."""
    match step:
        case ops.Barrier():
            head, parts = step_title(step), list(map(entry_text, step.barriers))
        case ops.SetEvent() | ops.WaitEvent():
            events = ", ".join(step.events) if isinstance(step, ops.WaitEvent) else step.event
            head, parts = f"{step_title(step)} {events}", list(map(entry_text, step.barriers))
        case ops.ResetEvent():
            head, parts = step_text(step), [f"after {mask_text(step.stage)}"]
        case ops.BeginRenderPass():
            head, parts = step_text(step), [f"{d.src} > {d.dst}: {masks_text(d)}" for d in step.dependencies]
        case ops.Submit():
            uses = [("wait", use) for use in step.wait] + [("signal", use) for use in step.signal]
            head, parts = step_text(step), [f"{verb} {u.semaphore}: {mask_text(u.stage)}" for verb, u in uses]
        case _:
            head, parts = step_text(step), []
    more = len(parts) - _MOST_LINES
    return [head, *parts[:_MOST_LINES], *[f"and {more} more"] * (more > 0)]
