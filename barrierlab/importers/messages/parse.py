"""Finds syncval's messages in a log, in the wording of any version, and what each says.

Logs break lines anywhere, even inside a word, so the patterns work on the text without its whitespace.
"""

import bisect
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from itertools import accumulate
from typing import NamedTuple, TypeVar

from barrierlab.importers.naming import printable, unescaped
from barrierlab.importers.standins import STAND_IN_SHAPES, Shape, StageAccess
from barrierlab.spec.names import bits, core, without_vendor
from barrierlab.spec.scopes import WRITES, can_occur
from barrierlab.spec.tables import Access, Stage


class Special(StrEnum):
    """Accesses that have no stage."""

    TRANSITION = "layout transition"
    ACQUIRE = "the presentation engine's read"
    PRESENT = "present"
    WAIT = "wait for a semaphore"
    SIGNAL = "signal of it"


class Side(NamedTuple):
    what: StageAccess | Special
    command: str = ""
    guessed: bool = False  # the message names the command, but not its access


class Said(NamedTuple):
    hazard: str  # such as READ_AFTER_WRITE
    first: Side
    second: Side
    resource: str  # its debug name, where it has one
    shape: Shape | None
    in_one_command: bool  # a render pass's own transition, against its load or store op
    allowed: tuple[tuple[Stage, Access], ...] = ()  # what the program's barriers let follow the first access
    is_store: bool = False  # the second access is a store op


class Unreadable(Exception):
    pass


class Raw(NamedTuple):
    line: int
    hazard: str
    text: str  # as it was pasted
    before: str  # the next two are without whitespace or prefixes
    after: str
    spaced: str


_HAZARD = r"(?:READ|WRITE|PRESENT)_(?:AFTER|RACING)_(?:READ|WRITE|PRESENT)"
REUSED_SEMAPHORE = "REUSED_SEMAPHORE"  # no hazard of syncval's, but core validation's commonest race
_ANCHOR = re.compile(
    rf"Hazard({_HAZARD})|({_HAZARD})hazarddetected|hazard_type=({_HAZARD})"
    r"|butitmaystillbeinuseby(?:VkSwapchain|theswapchain)"
    r"|(?P<unnamed>\(\):)(?=p[A-Z](?:(?!Hazard).){0,500}?Accessinfo\()"  # only its id has the kind
)
_ID = re.compile(r"SYNC[-_]HAZARD[-_]((?:READ|WRITE|PRESENT)[-_](?:AFTER|RACING)[-_](?:READ|WRITE|PRESENT))")
_NEXT = re.compile(r"Validation(?:Error|Warning|Perf)|VUID-|SYNC[-_]HAZARD")
# What loggers put before each line: tags in brackets, times, quotation marks and Android's "E/tag(1):".
_PREFIX = re.compile(
    r"^(?:[ \t>|]|\[(?!Extra| ?SYNC)[^\]\n]{0,80}\]:?(?=[\s\[])"
    r"|\d[\d/-]{4,9}(?=[ T])T?|\d\d?:\d\d:\d\d[\d.,]*Z?"
    r"|(?:\d+ +\d+ +)?[EWID][ /][\w.-]+ *(?:\( *\d+\))?:"
    r"|(?:ERROR|WARN(?:ING)?|INFO|[Ee]rror|validation layer):?(?= ))+"
)
_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_VULKAN = re.compile(r"\b(?:[vV]k[A-Z]|VK_|SYNC|Hazard|READ_|WRITE_|Access info)")
_LONGEST = 40_000

_COMMAND = re.compile(
    r"vk(?:Cmd(?:CopyBufferToImage|CopyImageToBuffer|CopyBuffer|CopyImage|CopyQueryPoolResults|BlitImage"
    r"|ResolveImage|FillBuffer|UpdateBuffer|ClearColorImage|ClearDepthStencilImage|ClearAttachments"
    r"|Draw(?:Indexed)?(?:Indirect(?:Count)?)?|Dispatch(?:Indirect|Base)?"
    r"|BeginRenderPass|NextSubpass|EndRenderPass"
    r"|BeginRendering|EndRendering|PipelineBarrier|WaitEvents|ExecuteCommands"
    r"|[A-Z][A-Za-z]{2,40}?(?:KHR|EXT|NV))"
    r"|QueueSubmit|QueuePresentKHR|AcquireNextImage2?KHR)2?"
)
_STAGE = r"VK_PIPELINE_STAGE_2_([A-Z_]+?)_BIT"
_ACCESS = r"VK_ACCESS_2_([A-Z_]+?)_BIT"
_SPECIAL = {
    "IMAGE_LAYOUT_TRANSITION": Special.TRANSITION,
    "layouttransition": Special.TRANSITION,
    "PRESENT_ENGINE_SYNCVAL_PRESENT_ACQUIRE": Special.ACQUIRE,
    "swapchainimageacquire": Special.ACQUIRE,
    "PRESENT_ENGINE_SYNCVAL_PRESENT_PRESENTED": Special.PRESENT,
    "swapchainpresent": Special.PRESENT,
}
_OUTPUT = Stage.COLOR_ATTACHMENT_OUTPUT
_OPTIONAL_STAGES = (
    Stage.TESSELLATION_CONTROL_SHADER
    | Stage.TESSELLATION_EVALUATION_SHADER
    | Stage.GEOMETRY_SHADER
    | Stage.HOST
)


def _common_start(a: str, b: str) -> str:
    return next((a[:at] for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), a)


def _without_shared_prefix(lines: list[str]) -> list[str]:
    """Whatever else a logger puts first is the same on each of the layer's lines, but for its numbers."""
    shapes = {re.sub(r"\d+", "0", line[:120]) for line in lines if _VULKAN.search(line)}
    shared = _VULKAN.split(_common_start(min(shapes), max(shapes)))[0] if len(shapes) > 1 else ""
    shared = re.sub(r"[\w(]*$", "", shared)
    prefix = re.compile("^" + re.escape(shared).replace("0", r"\d+"))
    return [prefix.sub("", line) for line in lines] if shared else lines


def messages(log: str) -> Iterator[Raw]:
    lines = unescaped(_COLOURS.sub("", log)).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    bare = _without_shared_prefix([_PREFIX.sub("", line).replace("**", "") for line in lines])
    packed = ["".join(line.split()) for line in bare]
    starts = list(accumulate(map(len, packed), initial=0))
    tight = "".join(packed)
    anchors: list[re.Match[str]] = []
    has_properties = True
    for match in _ANCHOR.finditer(tight):
        if not match[3] or has_properties or match.start() - anchors[-1].end() > _LONGEST:
            anchors.append(match)
        has_properties = bool(match[3])
    end, seen = 0, set[str]()
    for match, limit in zip(anchors, [*(a.start() for a in anchors[1:]), len(tight)], strict=False):
        before = tight[max(end, match.start() - 600) : match.start()]
        limit = min(limit, match.end() + _LONGEST)
        end = following.start() if (following := _NEXT.search(tight, match.end(), limit)) else limit
        first, last = (
            bisect.bisect_right(starts, at) - 1 for at in (match.start(), max(end - 1, match.start()))
        )
        last -= last > first and following is not None and starts[last + 1] > end
        last = min(last, first + 60)
        text, spaced = ("\n".join(some[first : last + 1])[:_LONGEST].strip() for some in (lines, bare))
        before = before or tight[max(0, match.start() - 60) : match.start()]
        hazard = match[1] or match[2] or match[3] or REUSED_SEMAPHORE
        if match["unnamed"]:
            hazard = "".join(_ID.findall(tight[max(0, match.start() - 1500) : match.start()])[-1:]).replace(
                "-", "_"
            )
            if not hazard:
                continue
        seen.add(hazard)
        yield Raw(first + 1, hazard, text, before, tight[match.end() : end], spaced)
    for cut in _ID.finditer(tight):
        if (hazard := cut[1].replace("-", "_")) not in seen:
            seen.add(hazard)
            line = bisect.bisect_right(starts, cut.start())
            yield Raw(line, hazard, lines[line - 1][:_LONGEST], "", "", "")


_Bit = TypeVar("_Bit", Stage, Access)


def _by_name(kind: type[_Bit]) -> dict[str, _Bit]:
    """The layer writes an extension's names with or without their vendor."""
    named = dict(kind.__members__)
    return {without_vendor(name): bit for name, bit in reversed(named.items())} | named


_STAGES, _ACCESSES = _by_name(Stage), _by_name(Access)


def _stage_access(stage: str, access: str) -> StageAccess:
    if stage not in _STAGES or access not in _ACCESSES:
        raise Unreadable(
            f"the lab has no command that makes the access {access:.60} in the stage {stage:.60}."
        )
    return StageAccess(_STAGES[stage], _ACCESSES[access])


def _special(text: str) -> Special | None:
    return next(
        (what for start, what in _SPECIAL.items() if text.removeprefix("SYNC_").startswith(start)), None
    )


def _usage(name: str) -> StageAccess | Special:
    """Such as SYNC_COPY_TRANSFER_WRITE: a stage and an access, run together."""
    if special := _special(name):
        return special
    name = re.sub(r"^SYNC_TRANSFER_TRANSFER", "SYNC_COPY_TRANSFER", name).removeprefix("SYNC_")
    name = re.sub(r"_SHADER_SHADER_(READ|WRITE)$", r"_SHADER_SHADER_STORAGE_\1", name)  # from before sync2
    name = name.replace("VERTEX_INPUT_VERTEX", "VERTEX_ATTRIBUTE_INPUT_VERTEX").replace(
        "VERTEX_INPUT_IN", "INDEX_INPUT_IN"
    )
    for stage in _STAGES:
        if name.startswith(stage + "_") and name[len(stage) + 1 :] in _ACCESSES:
            return _stage_access(stage, name[len(stage) + 1 :])
    raise Unreadable(f"the lab has no command that makes the access {name:.100}.")


def _command(text: str, at: int = 0) -> str:
    match = _COMMAND.search(text, at)
    return match[0] if match else ""


def _command_after(key: str, text: str) -> str:
    found = re.search(key, text)
    match = found and _COMMAND.match(text, found.end())
    return match[0] if match else ""


def _shape(text: str, *sides: StageAccess | Special) -> Shape | None:
    accesses = [side.access for side in sides if isinstance(side, StageAccess)]
    if re.search(
        r"(?i)aspect:?(VK_IMAGE_ASPECT_)?(depth|stencil)|(depth|stencil)(aspect|part|Attachment)"
        r"|DEPTH_(STENCIL_)?(ATT|READ)\w*OPTIMAL|ASPECT_DEPTH",
        text,
    ):
        return Shape.DEPTH
    if any("DEPTH" in str(access.name) for access in accesses):
        return Shape.DEPTH
    if re.search(r"VkBuffer0x|OBJECT_TYPE_BUFFER", text):
        return Shape.BUFFER
    return Shape.COLOR if re.search(r"VkImage|OBJECT_TYPE_IMAGE|[aA]ttachment", text) else None


def _attachment_access(text: str, writes: bool, late: bool) -> StageAccess:
    if _shape(text) != Shape.DEPTH:
        return StageAccess(_OUTPUT, Access.COLOR_ATTACHMENT_WRITE if writes else Access.COLOR_ATTACHMENT_READ)
    access = Access.DEPTH_STENCIL_ATTACHMENT_WRITE if writes else Access.DEPTH_STENCIL_ATTACHMENT_READ
    return StageAccess(Stage.LATE_FRAGMENT_TESTS if late and writes else Stage.EARLY_FRAGMENT_TESTS, access)


def _from_command(command: str, writes: bool, text: str) -> Side:
    """The access that a command must have made or, where it has a choice, most likely made."""
    transfer = Access.TRANSFER_WRITE if writes else Access.TRANSFER_READ
    shape = _shape(text)
    shader = Access.SHADER_STORAGE_READ if shape == Shape.BUFFER else Access.SHADER_SAMPLED_READ
    shader = Access.SHADER_STORAGE_WRITE if writes else shader
    drawn = _attachment_access(text, True, True) if writes and shape != Shape.BUFFER else None
    built = Access.ACCELERATION_STRUCTURE_WRITE_KHR if writes else Access.ACCELERATION_STRUCTURE_READ_KHR
    choices: tuple[tuple[str, StageAccess | Special, bool], ...] = (
        ("Acquire", Special.ACQUIRE, False),
        ("Present", Special.PRESENT, False),
        ("Barrier|WaitEvents", Special.TRANSITION, False),
        ("Copy(Buffer|Image|Query)", StageAccess(Stage.COPY, transfer), False),
        ("Blit", StageAccess(Stage.BLIT, transfer), False),
        ("Resolve", StageAccess(Stage.RESOLVE, transfer), False),
        ("Fill|Update|Clear.*Image", StageAccess(Stage.CLEAR, Access.TRANSFER_WRITE), False),
        ("BeginRender", _attachment_access(text, writes, False), shape != Shape.COLOR),
        (
            "EndRender|NextSubpass|ClearAttachments",
            _attachment_access(text, writes, True),
            shape != Shape.COLOR,
        ),
        ("BuildAccel", StageAccess(Stage.ACCELERATION_STRUCTURE_BUILD_KHR, built), not writes),
        ("TraceRays", StageAccess(Stage.RAY_TRACING_SHADER_KHR, shader), not writes),
        ("Dispatch", StageAccess(Stage.COMPUTE_SHADER, shader), not writes),
        ("Draw", drawn or StageAccess(Stage.FRAGMENT_SHADER, shader), True),
    )
    for pattern, what, guessed in choices:
        if re.search(pattern, command):
            return Side(what, command, guessed)
    raise Unreadable(f"the lab has no command like {command}." if command else _CUT_OFF)


_CUT_OFF = "the message is cut off before it names both accesses."


def _old_form(raw: Raw) -> tuple[Side, Side]:
    text = raw.after
    command = "".join(_COMMAND.findall(raw.before)[-1:])
    if own := re.match(r"vs\.(layout|store)|.{0,200}?\)afterstore/resolve", text):
        if not re.search(r"LOAD_OP_[A-Z]|new_layout", text):
            raise Unreadable(_CUT_OFF)
        if own[1] == "layout":
            load = _attachment_access(text, raw.hazard.startswith("WRITE"), False)
            return Side(Special.TRANSITION, command), Side(load, command)
        return Side(_attachment_access(text, True, True), command), Side(Special.TRANSITION, command)
    prior = re.search(r"prior_usage:(SYNC_[A-Z_]+)[,)]", text)
    if prior is None:
        raise Unreadable(_CUT_OFF)
    earlier, later = text[: prior.start()], text[prior.end() :]
    first = _usage(prior[1])
    first_side = Side(
        first, _command_after(r"command:", later) or (_command(later) if first in _SPECIAL.values() else "")
    )
    if raw.hazard.startswith("PRESENT"):
        return first_side, Side(Special.PRESENT, "vkQueuePresentKHR")
    command = _command_after(r"command:", earlier) or command
    if usage := re.search(r"usage:(SYNC_[A-Z_]+)", earlier):
        return first_side, Side(_usage(usage[1]), command)
    return first_side, _from_command(command, raw.hazard.startswith("WRITE"), text)


def _property(key: str, text: str) -> StageAccess | Special | None:
    match = re.search(rf"{key}=(?:(SYNC_[A-Z_]+)|{_STAGE}(?:_[A-Z]+)?\({_ACCESS})", text)
    return match and (_usage(match[1]) if match[1] else _stage_access(match[2], match[3]))


def _stated(text: str, writes: bool) -> tuple[StageAccess | Special | None, StageAccess | Special | None]:
    """The earlier and the later access, as far as the sentence on synchronization names them."""
    if both := re.search(r"toensurethata(.{0,200}?)doesnotconflictwithaprior(.{0,200}?)\.", text):
        mine = re.search(rf"{_ACCESS}.*?{_STAGE}", both[1])
        second = _stage_access(mine[2], mine[1]) if mine else _special(both[1])
        access, stage = re.search(_ACCESS, both[2]), re.search(_STAGE, both[2])
        if _special(both[2]) or not ((access or mine) and (stage or mine)):
            return _special(both[2]), second
        return _stage_access(
            stage[1] if stage else mine[2] if mine else "", access[1] if access else mine[1] if mine else ""
        ), second
    if re.search(r"butlayouttransitiondoes", text):
        return None, Special.TRANSITION
    if needed := re.search(rf"itmustallow{_ACCESS}(?:_[A-Z]+)?accessesat{_STAGE}", text):
        return None, _stage_access(needed[2], needed[1])
    if needed := re.search(rf"itmust(?:allowtheseaccessesat|include){_STAGE}", text):
        return None, _access_in(needed[1], writes, text[: needed.start()])
    return None, None


def _access_in(stage: str, writes: bool, text: str) -> StageAccess:
    """The message names the stage. The access is one that can occur there, and that the message mentions."""
    hints = {
        "UNIFORM_BUFFER": "UNIFORM_READ",
        "STORAGE_": "SHADER_STORAGE_READ",
        "INPUT_ATT": "INPUT_ATTACHMENT_READ",
    }
    descriptor = re.search(r"VK_DESCRIPTOR_TYPE_([A-Z_]+)", text)
    names = (
        [next((v for k, v in hints.items() if descriptor[1].startswith(k)), "SHADER_SAMPLED_READ")]
        if descriptor
        else []
    )
    read = "SHADER_STORAGE_READ" if _shape(text) == Shape.BUFFER else "SHADER_SAMPLED_READ"
    names += [name.replace("SHADER_READ", read) for name in re.findall(_ACCESS, text)]
    if stage in Stage.__members__:
        for name in (*names, read, *Access.__members__):
            access = Access.__members__.get(name.replace("SHADER_WRITE", "SHADER_STORAGE_WRITE"), Access.NONE)
            if (
                access
                and "MEMORY" not in name
                and bool(access & WRITES) == writes
                and can_occur(access, Stage[stage])
            ):
                return StageAccess(Stage[stage], access)
    raise Unreadable(f"the lab has no command that accesses memory in the stage {stage:.60}.")


def _hinted(text: str, subject: str) -> StageAccess | None:
    """Layers from 1.4.350 say what a barrier's source masks lack, which is the earlier access."""
    hint = re.search(
        rf"EnsurethatsrcStageMaskincludes{_STAGE}(?:_[A-Z]+)?(?:andsrcAccessMaskincludes{_ACCESS})?", text
    )
    if hint is None or hint[1] not in _STAGES:  # after a transition, the stage is NONE
        return None
    return (
        _stage_access(hint[1], hint[2]) if hint[2] else _access_in(str(_STAGES[hint[1]].name), False, subject)
    )


def _mask(kind: type[_Bit], names: list[str]) -> _Bit:
    """Of those that every device has."""
    table = _by_name(kind)
    return kind(sum({int(table[name]) for name in names if table.get(name) in core(kind)}))


def _allowed(text: str) -> tuple[tuple[Stage, Access], ...]:
    """The destination scopes that the message says the earlier access has, in either wording."""
    found: dict[Stage, Access] = {}
    if stated := re.search(r"(?:destinationstagemaskas|read_barriers:)([\w|]*)", text):
        found[_mask(Stage, re.findall(_STAGE, stated[1]))] = Access.NONE
    elif stated := re.search(r"currentsynchronizationallows(.{0,4000}?),but", text):
        for part in stated[1].split(","):
            every = Access.MEMORY_READ | Access.MEMORY_WRITE if part.startswith("all") else Access.NONE
            found[_mask(Stage, re.findall(_STAGE, part))] = _mask(Access, re.findall(_ACCESS, part)) | every
    elif stated := re.search(r"write_barriers:([A-Z_|]*)", text):
        for name in stated[1].split("|"):
            with suppress(Unreadable):
                if isinstance(what := _usage(name), StageAccess) and what in STAND_IN_SHAPES:
                    found[what.stage] = found.get(what.stage, Access.NONE) | what.access
    by_access: dict[Access, Stage] = {}
    for stages, accesses in found.items():
        if stages := stages & ~_OPTIONAL_STAGES:
            accesses = Access(sum(bit for bit in bits(accesses) if can_occur(bit, stages)))
            by_access[accesses] = by_access.get(accesses, Stage.NONE) | stages
    return tuple((stages, accesses) for accesses, stages in by_access.items())


def _prose_form(raw: Raw) -> tuple[Side, Side]:
    text = raw.after
    prose, _, properties = text.partition("[Extraproperties]")
    properties = properties or (text if re.match(r"(prior_)?access=", text) else "")
    writes = raw.hazard.startswith("WRITE")
    subject, _, rest = re.sub("waswrittenearlier", "waspreviouslywritten", prose).partition(
        "whichwaspreviously"
    )
    first, second = _stated(prose, writes)
    first = _property("prior_access", properties) or first or _hinted(prose, subject)
    second = _property("(?<!prior_)access", properties) or second
    command = _command(subject[:300]) or _command_after("(?<!prior_)command=", properties)
    command = command or "".join(re.findall(r"(vkCmd[A-Za-z2]{3,60})\(\):$", raw.before))
    prior = _command_after("prior_command=", properties) or _command(rest[:120])
    if re.match(r".{0,60}thesamecommand", rest):
        prior = command
    if rest.startswith("writtenduringanimagelayouttransition"):
        first = first or Special.TRANSITION
    if re.search(r"performs(final)?imagelayouttransition", subject):
        second = second or Special.TRANSITION
    if raw.hazard.startswith("PRESENT") or command == "vkQueuePresentKHR":
        second = Special.PRESENT
    second_side = Side(second, command) if second else _from_command(command, writes, subject)
    if first:
        return Side(first, prior), second_side
    hint = subject + ("depthaspect" if _shape("", second_side.what) == Shape.DEPTH else "")
    return _from_command(prior, not raw.hazard.endswith("READ"), hint), second_side


def _corrected(side: Side, descriptor: str = "") -> Side:
    """Layers before 1.3.280 file clears under COPY and sampling under storage reads. A repair must not."""
    if not isinstance(side.what, StageAccess):
        return side
    if side.what.stage == Stage.COPY and re.search("Fill|Update|Clear|Blit|Resolve", side.command):
        return (
            _from_command(side.command, side.what.writes, "")
            if side.what.writes or "Blit" in side.command
            else side
        )
    if side.what.access == Access.SHADER_STORAGE_READ and re.search(
        "TYPE_(COMBINED_IMAGE|SAMPLED_IMAGE)", descriptor
    ):
        return side._replace(what=side.what._replace(access=Access.SHADER_SAMPLED_READ))
    return side


def _resource_name(raw: Raw) -> str:
    """The first buffer or image that the message names, with the spaces of its name put back."""
    named = re.search(r"Vk(?:Buffer|Image(?:View)?)0x[0-9a-f]+\[([^\]]{1,200})\]", raw.after)
    if named is None:
        return ""
    bracketed = (name for name in re.findall(r"\[([^\[\]\n]{1,400})\]", raw.spaced))
    return printable(next((name for name in bracketed if "".join(name.split()) == named[1]), named[1]))


def said(raw: Raw) -> Said:
    """Raises `Unreadable`."""
    if raw.hazard == REUSED_SEMAPHORE:
        name = "".join(re.findall(r"VkSemaphore 0x[0-9a-f]+\[([^\]]{1,200})\]", raw.spaced)[:1])
        signal = Side(Special.SIGNAL, "".join(_COMMAND.findall(raw.before)[-1:]) or "vkQueueSubmit")
        return Said(raw.hazard, Side(Special.WAIT, "vkQueuePresentKHR"), signal, printable(name), None, False)
    if not raw.after:
        raise Unreadable(_CUT_OFF)
    is_old = re.match(r"for|in|vs\.|with|wh(en|ile)|during|p[A-Z]", raw.after)
    first, second = _old_form(raw) if is_old else _prose_form(raw)
    subject = re.split(r"write_barriers|read_barriers|Thecurrentsync|Nosufficient", raw.after, maxsplit=1)[0]
    first, second = _corrected(first), _corrected(second, subject)
    in_one = re.match(r"vs\.", raw.after) or re.search(
        r"thesamecommand|(during|after)store/resolveop", subject
    )
    shape = _shape(subject, first.what, second.what) or _shape(raw.after[-1500:].replace("ttachment", ""))
    is_store = isinstance(second.what, StageAccess) and bool(
        re.search("[sS]toreOp", subject.partition("whichwas")[0]) or "EndRender" in second.command
    )
    return Said(
        raw.hazard, first, second, _resource_name(raw), shape, bool(in_one), _allowed(raw.after), is_store
    )
