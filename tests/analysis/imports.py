"""What an import would make of a right path: frames cut out of a longer run, with accesses hidden or blurred.

Steps keep their ids, so that advice on the import can be followed in the whole run.
"""

from collections import Counter

from barrierlab.analysis.validity.final_state import final_state
from barrierlab.path import edits
from barrierlab.path import steps as ops
from barrierlab.path.mentions import mentions, renamed, with_value
from barrierlab.path.model import SWAPCHAIN
from barrierlab.path.parts import Masks, Ref

TRANSFERS = ops.FillBuffer | ops.UpdateBuffer | ops.ClearImage | ops.Copy | ops.Blit | ops.Resolve
USES = ("uniform", "sampled", "storage_read", "storage_write", "storage")


def closed(steps):
    last = next((step for step in reversed(steps) if step.recorded or isinstance(step, ops.Submit)), None)
    return (*steps, ops.Submit()) if last and last.recorded else steps


def highest(steps):
    found = Counter()
    for use in (use for step in steps if isinstance(step, ops.Submit) for use in step.signal):
        found[use.semaphore] = max(found[use.semaphore], use.value or 0)
    for step in (step for step in steps if isinstance(step, ops.HostSignal)):
        found[step.semaphore] = max(found[step.semaphore], step.value)
    return found


def shifted(step, by):
    """With its timeline values raised, but to no less than 0."""

    def moved(use):
        return use if use.value is None else use.but(value=max(use.value + by[use.semaphore], 0))

    if isinstance(step, ops.Submit):
        return step.but(wait=tuple(map(moved, step.wait)), signal=tuple(map(moved, step.signal)))
    return moved(step) if isinstance(step, ops.HostWait | ops.HostSignal) and step.semaphore else step


def unrolled(path, count):
    """A run that states its fences, per-frame copies and timeline values, and the steps of each frame."""
    flight, frames, fences = path.frames_in_flight, [], []
    copied = {name for name in (*path.buffers, *path.images) if path.resource(name).per_frame}
    copied |= {name for name, made in path.semaphores.items() if (made.type, made.per) == ("binary", "frame")}
    top = highest(path.steps)
    for n in range(count):

        def own(mention, n=n):
            if mention.kind in ("event", "fence"):
                return f"{mention.name}#{n}"
            return f"{mention.name}#{n % flight}" if mention.name in copied else mention.name

        steps = [ops.HostWait(fence=fence) for fence in fences[n - flight].values()] if n >= flight else []
        fences.append({})
        for step in closed(path.steps):
            step = shifted(renamed(step, own), {name: n * top[name] for name in path.semaphores})
            if isinstance(step, ops.Submit):
                step = step.but(fence=step.fence or f"submit{len(steps)}#{n}")
                fences[n][step.queue] = step.fence
            if isinstance(step, ops.HostWait) and not (step.fence or step.semaphore or step.event):
                steps += [ops.HostWait(fence=fence) for fence in fences[n].values()]
            else:
                steps.append(step.but(id=ops.new_id()))
        frames.append(steps)

    def table(declared):
        found = {}
        for name, made in declared.items():
            for mark in [f"#{n}" for n in range(flight)] if name in copied else [""]:
                own = {"memory": made.memory + mark} if getattr(made, "memory", None) else {}
                if below := getattr(made, "bottom_levels", ()):
                    marked = (r.but(name=r.name + (mark or "#0") * (r.name in copied)) for r in below)
                    own["bottom_levels"] = tuple(marked)
                found[name + mark] = made.but(**own)
        return found

    tables = {name: table(getattr(path, name)) for name in ("buffers", "images", "semaphores")}
    whole = tuple(step for frame in frames for step in frame)
    return path.but(steps=whole, repeat=False, frames_in_flight=1, readback=(), **tables), frames


def cut(run, frames, first, count):
    """None where an image starts the cut in several layouts."""
    earlier = [step for frame in frames[:first] for step in frame]
    steps = [step for frame in frames[first : first + count] for step in frame]
    fences = {step.fence for step in steps if isinstance(step, ops.Submit)}
    steps = [s for s in steps if not (isinstance(s, ops.HostWait) and s.fence and s.fence not in fences)]
    base, images = highest(earlier), {}
    states = final_state(run.but(steps=tuple(earlier))).after_frame
    for name, image in run.images.items():
        found = {state.layout for state in states if state.part.name == name}
        if len(found) > 1:
            return None
        images[name] = image.but(layout=found.pop())
    return run.but(
        steps=tuple(shifted(s, {n: -base[n] for n in run.semaphores}) for s in steps), images=images
    )


def _shaders(step):
    return (
        [("vertex",), ("fragment",)] if isinstance(step, ops.Draw) else [()] * isinstance(step, ops.Dispatch)
    )


def _lists(step):
    return [(*keys, field) for keys in _shaders(step) for field in USES]


def _hidden(path, step, random):
    """Descriptors that the import cannot see, or a command that it does not know."""
    if isinstance(step, TRANSFERS):
        return ops.Barrier(id=step.id, incomplete=True) if random.random() < 0.3 else None
    for keys in _lists(step):
        step = with_value(step, keys, ()) if random.random() < 0.7 else step
    return step.but(incomplete=True) if _shaders(step) else step


def _guessed(path, step, random):
    """Uses without SPIR-V, or synchronization that a path cannot state."""
    if _shaders(step):
        ref = Ref(name=random.choice(list(path.buffers))) if path.buffers else None
        for keys in _lists(step):
            guess = (ref,) if ref and "storage" in keys[-1] and random.random() < 0.2 else ()
            step = with_value(step, keys, guess) if random.random() < 0.6 else step
    elif isinstance(step, ops.Barrier):
        step = step.but(barriers=tuple(entry.but(**vars(Masks())) for entry in step.barriers))
    elif isinstance(step, ops.Submit):
        step = step.but(wait=tuple(use for use in step.wait if use.value is None))
    else:
        return step
    return step.but(assumed=True)


def _bounded(path, step, random):
    """Ranges of which only an upper bound is known, and elements of a descriptor array that are not used."""
    if not _shaders(step) or not path.buffers:
        return step
    for keys, _, name, ref in list(mentions(step)):
        if ref and name in path.buffers and "storage" in str(keys) and random.random() < 0.5:
            step = with_value(step, keys, Ref(name=name, accessed="partly"))
    name = random.choice(list(path.buffers))
    if any(mention.name == name for mention in mentions(step)):
        return step
    keys = random.choice([keys for keys in _lists(step) if keys[-1] in ("storage_read", "storage_write")])
    listed = getattr(getattr(step, keys[0]) if len(keys) > 1 else step, keys[-1])
    return with_value(step, keys, (*listed, Ref(name=name, accessed="possibly")))


def blurred(path, random):
    how = random.choice([_hidden, _guessed, _bounded, None, None])
    share, dropped = random.choice([0.1, 0.3]), []
    may_poll = not any(isinstance(step, ops.HostSignal) for step in path.steps)  # which a submit may await

    def imported(step):
        if isinstance(step, ops.HostRead | ops.HostWrite) and not path.repeat:
            return ()
        new = how(path, step, random) if how and random.random() < share else step
        dropped.extend([f"{step.op} is left out."] * (new is None))
        after = ()
        if isinstance(step, ops.Submit) and step.fence and random.random() < 0.25 and may_poll:
            after = (ops.HostWait(fence=step.fence, poll=True),)  # it happened to be done
        return (*filter(None, [new]), *after)

    path = edits.rewrite(path, imported)
    return path.but(left_out=tuple(dropped), readback=tuple(r for r in path.readback if r.name != SWAPCHAIN))
