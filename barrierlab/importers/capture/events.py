"""Events of a capture: what commands and the host do with them."""

from collections.abc import Callable
from functools import reduce
from operator import or_

from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.guesses import Guesses
from barrierlab.importers.capture.records import (
    ASYMMETRIC_EVENT,
    Json,
    Record,
    dependency_flags,
    each,
    number,
)
from barrierlab.path import steps as ops
from barrierlab.path.fields import Api
from barrierlab.path.parts import Entry
from barrierlab.spec.tables import Stage


def api_of(command: Record) -> Api:
    return "sync2" if command.name.endswith("2") else "legacy"


def _sources(entries: tuple[Entry, ...]) -> Stage:
    return reduce(or_, (entry.src_stage for entry in entries), Stage.NONE)


class Events:
    def __init__(self, draft: Draft, entries: Callable[[Json], tuple[Entry, ...]], guesses: Guesses) -> None:
        self._draft, self._entries, self._guesses = draft, entries, guesses
        self._names: dict[int, str] = {}
        self._taken: set[str] = set()
        self._sets: dict[int, tuple[int, Json]] = {}  # by event: the step's index, and its dependency info
        self._set_early: set[int] = set()  # by the host, before the chosen frames
        self._seen: set[int] = set()  # the indices of the sets that the host has found done
        self._waited: set[int] = set()  # and of those that have their barriers from a wait
        self.handlers: dict[str, Callable[[Record], None]] = {
            **dict.fromkeys(("vkCmdSetEvent", "vkCmdSetEvent2"), self._set),
            **dict.fromkeys(("vkCmdResetEvent", "vkCmdResetEvent2"), self._reset),
            "vkCmdWaitEvents": self._wait_legacy,
            "vkCmdWaitEvents2": self._wait2,
        }
        self.host_handlers: dict[str, Callable[[Record], None]] = {
            "vkSetEvent": lambda call: self._host_set(number(call.args["event"])),
            "vkResetEvent": self._host_reset,
            "vkGetEventStatus": self._host_look,
        }

    def _name(self, handle: int) -> str:
        if handle not in self._names:
            self._names[handle] = self._draft.name(handle, "event", self._taken)
            self._taken.add(self._names[handle])
        return self._names[handle]

    def _host_set(self, handle: int) -> None:
        if self._draft.is_chosen:
            self._sets.setdefault(handle, (self._draft.add(ops.HostSetEvent(event=self._name(handle))), None))
        else:
            self._set_early.add(handle)

    def _host_reset(self, call: Record) -> None:
        """A path's events start unset."""
        self._set_early.discard(handle := number(call.args["event"]))
        self._sets.pop(handle, None)
        if self._draft.is_chosen and handle in self._names:
            self._draft.add(ops.HostResetEvent(event=self._name(handle)))

    def _host_look(self, call: Record) -> None:
        """The host finds an event set, and so knows that the commands before the set are done."""
        index, _ = self._sets.get(handle := number(call.args["event"]), (None, None))
        if self._draft.is_chosen and index is not None and index not in self._seen:
            self._seen.add(index)
            self._draft.add(ops.HostWait(event=self._name(handle), poll=True))

    def _set(self, command: Record) -> None:
        args, handle = command.args, number(command.args["event"])
        info = args.get("pDependencyInfo")
        entries = self._entries(info) if info else (Entry(src_stage=self._draft.stages(args["stageMask"])),)
        asymmetric = bool(info and dependency_flags(info) & ASYMMETRIC_EVENT)
        step = ops.SetEvent(
            event=self._name(handle), barriers=entries, asymmetric=asymmetric, api=api_of(command)
        )
        self._sets.setdefault(handle, (self._draft.add(step), info))
        self._set_early.discard(handle)

    def _reset(self, command: Record) -> None:
        handle, stage = number(command.args["event"]), self._draft.stages(command.args["stageMask"])
        self._draft.add(ops.ResetEvent(event=self._name(handle), stage=stage, api=api_of(command)))
        self._sets.pop(handle, None)
        self._set_early.discard(handle)

    def _wait2(self, command: Record) -> None:
        """Each event has barriers of its own, so one wait for each is the same as one for all."""
        for event, info in zip(
            each(command.args["pEvents"]), each(command.args["pDependencyInfos"]), strict=True
        ):
            index, given = self._sets.get(number(event), (None, None))
            signal = None if index is None else self._draft.steps[index]
            if isinstance(signal, ops.SetEvent) and given == info and not signal.asymmetric:
                self._draft.add(ops.WaitEvent(event=signal.event, api="sync2", assumed=signal.assumed))
                self._guesses.barrier(signal.barriers)
                continue
            if given and (dependency_flags(given) ^ dependency_flags(info)) & ASYMMETRIC_EVENT:
                self._draft.guess("Only one of a set and its wait is asymmetric. The import follows the set.")
            self._wait(command, [number(event)], self._entries(info) or (Entry(),))

    def _wait_legacy(self, command: Record) -> None:
        handles = dict.fromkeys(map(number, each(command.args["pEvents"])))
        self._wait(command, list(handles), self._entries(command.args))

    def _wait(self, command: Record, handles: list[int], entries: tuple[Entry, ...]) -> None:
        draft, marks = self._draft, self._draft.take_marks()
        for handle in self._set_early.intersection(handles) - self._sets.keys():
            self._host_set(handle)
        self._guesses.barrier(entries)
        if not handles or any(handle not in self._sets for handle in handles):
            draft.guess("A wait for an event that an earlier frame sets is imported as a pipeline barrier.")
            draft.add(ops.Barrier(barriers=entries, api=api_of(command)).but(**marks))
            return
        first, *others = map(self._name, handles)
        is_given = not others and self._give_to_set(self._sets[handles[0]][0], entries, marks)
        wait = ops.WaitEvent(event=first, also=tuple(others), api=api_of(command))
        draft.add(wait.but(barriers=() if is_given else entries, **marks))

    def _give_to_set(self, index: int, entries: tuple[Entry, ...], marks: dict[str, bool]) -> bool:
        """A legacy or asymmetric set takes its wait's barriers where it can: edits then change both."""
        signal = self._draft.steps[index]
        if not isinstance(signal, ops.SetEvent) or not (signal.asymmetric or signal.api == "legacy"):
            return False
        if index in self._waited:
            return signal.barriers == entries
        if _sources(signal.barriers) != _sources(entries):
            return False
        self._draft.steps[index] = signal.but(barriers=entries, **marks)
        self._waited.add(index)
        return True
