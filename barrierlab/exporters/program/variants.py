"""The functions of each order that a program can run: as written, with signals first, and serialized."""

from dataclasses import dataclass, field

from barrierlab.exporters.code import Lines
from barrierlab.exporters.layout import INDENT
from barrierlab.exporters.names import family
from barrierlab.exporters.program.writer import ProgramWriter, without_instruments
from barrierlab.exporters.remarks import Remarks
from barrierlab.lowering.program import Program
from barrierlab.lowering.values import Call

_PURPOSES = {
    "setup": "Runs once, before the first frame.",
    "frame": "One frame. Labels are on under the layer; the clock and the timestamps are on in timed runs.",
    "retire": "Runs before the first reuse of a frame in flight.",
    "recycle": "Runs before a frame in flight is used again.",
    "create_lasting": "What outlives a run.",
    "create": "What each run makes afresh.",
    "prime": "Added by the lab: initial contents and layouts.",
    "poison": "Added by the lab, for hashed frames only: overwrites what the frame should produce.",
    "readback": "Added by the lab, for hashed frames only: copies what is hashed.",
}


def _lasts(made: Call) -> bool:
    return bool(made.creates and made.creates.key)


@dataclass
class Variants:
    """Variants share the functions that they have in common. `steps` is what a reader looks for first."""

    writer: ProgramWriter
    steps: Lines = field(default_factory=Lines)
    rest: Lines = field(default_factory=Lines)
    _names: dict[str, str] = field(default_factory=dict)

    def _function(self, to: Lines, name: str, purpose: str, body: Lines) -> str | None:
        text = body.code().text
        if text and text not in self._names:
            self._names[text] = name
            to.gap()
            to.comment([purpose])
            to.add(f"static void {name}(void) {{")
            to.extend(body)
            to.add("}")
        return self._names.get(text)

    def _bodies(self, program: Program, remarks: Remarks | None, is_reference: bool) -> dict[str, Lines]:
        writer = self.writer
        steps = {"setup": program.setup, "frame": program.frame}
        return {
            **{
                part: writer.sequence(
                    without_instruments(calls) if is_reference else calls, remarks, is_reference
                )
                for part, calls in steps.items()
            },
            **{part: writer.sequence(getattr(program, part), None) for part in ("retire", "recycle")},
            "create_lasting": writer.creation([made for made in program.create if _lasts(made)]),
            "create": writer.creation([made for made in program.create if not _lasts(made)]),
            **{
                part: writer.sequence(getattr(program, part), None, abridged=True)
                for part in ("prime", "poison", "readback")
            },
        }

    def add(self, name: str, about: str, program: Program, remarks: Remarks | None) -> None:
        """Without `remarks`, it is the reference: never labelled, and never timed."""
        is_first, fields = not self._names, []
        for part, body in self._bodies(program, remarks, remarks is None).items():
            to = self.steps if is_first and part in ("setup", "frame", "retire", "recycle") else self.rest
            purpose = _PURPOSES[part] if is_first else about
            if function := self._function(to, f"{'path' if is_first else name}_{part}", purpose, body):
                fields.append(f".{part} = {function}")
        self.rest.gap()
        if remarks and program.stamps:
            pairs = (
                f"{{&{self.writer.member(family(s.queue))}, {s.first}, {s.last}}}" for s in program.stamps
            )
            self.rest.add(
                f"static const Stamps {name}_stamps[] = {{", *(f"{INDENT}{p}," for p in pairs), "};"
            )
            fields += [f".stamps = {name}_stamps", f".stamp_count = COUNT({name}_stamps)"]
        self.rest.comment([about])
        initialisers = (f"{INDENT}{each}," for each in fields or [".frame = NULL"])
        self.rest.add(f"static const Variant {name} = {{", *initialisers, "};")
