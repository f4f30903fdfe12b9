"""Steps and their parts in a few words, for lists and messages."""

from barrierlab.path import steps as ops
from barrierlab.path.commands.base import ref_text as ref_text
from barrierlab.path.parts import Entry, Masks, SemaphoreUse
from barrierlab.spec.names import mask_text

_MOST_LINES = 16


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


def step_title(step: ops.Step) -> str:
    return step.op.replace("_", " ").capitalize()


def step_detail(step: ops.Step) -> str:
    match step:
        case ops.Barrier():
            return _entries(step.barriers)
        case ops.SetEvent():
            return f"{step.event}, {_entries(step.barriers)}"
        case ops.WaitEvent() | ops.ResetEvent():
            return step.event
        case ops.Submit():
            queue = [] if step.queue == ops.MAIN_QUEUE else [f"to {step.queue}"]
            return ", ".join(queue + _semaphores("wait", step.wait) + _semaphores("signal", step.signal))
        case ops.Acquire():
            return f"signal {step.signal}" if step.signal else ""
        case ops.Present():
            return ", ".join(f"wait {name}" for name in step.wait)
        case ops.HostWait():
            return f"{step.semaphore} = {step.value}" if step.semaphore else step.fence or ""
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
        case ops.SetEvent():
            head, parts = f"{step_title(step)} {step.event}", list(map(entry_text, step.barriers))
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
