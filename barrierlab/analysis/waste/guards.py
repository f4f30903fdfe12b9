"""Checks the masks that valid usage rests on, by putting the rules to the few steps around them.

Those are a self-dependency and the barriers in its subpass, and all between the steps of an event that is
reset or set again. Leaving other synchronization out can only add faults, so a change that is valid in the
excerpt is valid in the path. `signal_needs` checks what orders the signals of a semaphore.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cached_property

from barrierlab.analysis.advice import Edit, follow
from barrierlab.analysis.compile import scopes
from barrierlab.analysis.compile.frame import Frame
from barrierlab.analysis.compile.records import MaskSite
from barrierlab.analysis.compile.scopes import Bits, Form
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.hazards.timeline import Part
from barrierlab.analysis.validity import Validity, signals
from barrierlab.analysis.waste.signal_needs import SignalNeeds
from barrierlab.path import steps as ops
from barrierlab.path.commands.synchronization import events_in

_SEMAPHORES = Form.SIGNAL, Form.WAIT


def is_whole(site: MaskSite) -> bool:
    """Whether a semaphore signal waits for every command, or a wait holds back every command."""
    masks = site.issued or Bits()
    return bool(masks.src_stage & scopes.ALL_AS_SOURCE or masks.dst_stage & scopes.ALL_AS_DESTINATION)


def _stages(site: MaskSite) -> int:
    return (
        site.second.stages if site.form is Form.WAIT else site.first.stages & scopes.CERTAIN
    ) & scopes.DEVICE


def _identities(findings: Iterable[Finding]) -> set[object]:
    return {(found.rule, found.first, found.second, found.resource) for found in findings}


class Excerpt:
    """Some synchronization commands and host steps of a path."""

    def __init__(self, model: Model, parts: Iterable[Part]) -> None:
        self.steps = {part.placed.id for part in parts} & model.stated.keys()
        steps = [model.stated[step] for step in sorted(self.steps, key=model.order.__getitem__)]
        in_setup = sum(model.parts[step].in_setup for step in self.steps)
        self._path = model.path.but(setup=tuple(steps[:in_setup]), steps=tuple(steps[in_setup:]))
        self._frame = model.frame
        self.known = self.faults()

    def faults(self, edits: Iterable[Edit] = ()) -> set[object]:
        return _identities(Validity(Frame(follow(self._path, edits), self._frame)).of_masks())


class Guards:
    def __init__(self, stated: Model, tried: Model) -> None:
        self._stated, self._tried = stated, tried
        self._excerpts: dict[int, Excerpt] = {}
        self._orders_signals = signals.rest_on_stages(stated.path)
        self.start_over()

    def start_over(self) -> None:
        """While every site is as the path states it."""
        self._stages = defaultdict[tuple[str, Form], set[int]](
            set
        )  # that waits or signals have had, by queue
        self._all_meet = True  # each wait meets each signal of its queue, so barriers cannot add to that
        self.note(site for part in (self._of_host if self._orders_signals else ()) for site in part.sites)

    @cached_property
    def _commands(self) -> list[Part]:
        return [part for part in self._stated.parts.values() if not part.placed.step.is_work]

    @cached_property
    def _of_host(self) -> list[Part]:
        return [part for part in self._commands if not part.placed.step.recorded]

    def _meets(self, site: MaskSite) -> bool:
        """Whether a wait shares a stage with each signal of its queue, or a signal with each wait."""
        others = self._stages[site.placed.queue, Form.SIGNAL if site.form is Form.WAIT else Form.WAIT]
        return all(_stages(site) & other for other in (scopes.DEVICE, *others))

    def note(self, changed: Iterable[MaskSite]) -> None:
        """Of changes that were kept."""
        for site in changed if self._orders_signals else ():
            if site.form in _SEMAPHORES:
                self._all_meet = self._all_meet and self._meets(site)
                self._stages[site.placed.queue, site.form].add(_stages(site))

    @cached_property
    def _runs(self) -> tuple[dict[int, list[Part]], set[int]]:
        """For each step the pass or the life of events that it lies in, and the steps within the latter."""
        reused = {event for event, count in self._stated.event_steps.items() if count > 1}
        steps = [part.placed.step for part in self._commands]
        ends = {event: step for step in steps for event in events_in(step) if event in reused}
        runs, among_events, alive, run = dict[int, list[Part]](), set[int](), set[str](), list[Part]()
        for part, step in zip(self._commands, steps, strict=True):
            if not alive and (part.placed.inside is None or step is part.placed.inside.begin):
                run = []
            run.append(part)
            runs[step.id] = run
            if own := reused.intersection(events_in(step)):
                among_events.add(step.id)
                for event in own:
                    (alive.discard if step is ends[event] else alive.add)(event)
            elif alive and isinstance(step, ops.Barrier):
                among_events.add(step.id)
        return runs, among_events

    def _may_order_signals(self, site: MaskSite) -> bool:
        if not self._orders_signals or not self._all_meet:
            return self._orders_signals
        return site.form in _SEMAPHORES and not self._meets(site)

    def needs_excerpt(self, site: MaskSite) -> bool:
        in_pass = site.placed.inside is not None and site.form is not Form.SUBPASS
        return in_pass or (self._stated.reuses_events and site.step in self._runs[1])

    def __contains__(self, site: MaskSite) -> bool:
        return self.needs_excerpt(site) or self._may_order_signals(site)

    @cached_property
    def _signal_needs(self) -> SignalNeeds:
        order = self._stated.validity.signal_order()
        assert order
        return SignalNeeds(order, self._tried)

    def keep_signal_order(self, changed: Collection[MaskSite]) -> bool:
        return not any(map(self._may_order_signals, changed)) or self._signal_needs.are_met(changed)

    @cached_property
    def _known(self) -> set[object]:
        return _identities(self._stated.invalid)

    @cached_property
    def _everything(self) -> Excerpt:
        return Excerpt(self._stated, self._commands)

    def excerpt(self, sites: Collection[MaskSite]) -> Excerpt:
        """The run that guarded sites lie in, if that is as valid by itself as the path is."""
        run, *others = {id(run): run for run in (self._runs[0][site.step] for site in sites)}.values()
        if others:
            return self._everything
        if id(run) not in self._excerpts:
            submit, has_events = run[-1].placed.submit, any(events_in(part.placed.step) for part in run)
            around = [self._stated.parts[submit.id]] if submit and not has_events else self._of_host
            own = Excerpt(self._stated, (*run, *around))
            self._excerpts[id(run)] = own if own.known <= self._known else self._everything
        return self._excerpts[id(run)]
