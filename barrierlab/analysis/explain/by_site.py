"""Turns the remedies of a capture's faults into one change for each call site, and proves it for all uses."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, reduce

from barrierlab.analysis.advice import AddBits, Append, Declare, Edit, Insert, Move, follow
from barrierlab.analysis.compile.scopes import FIELDS, Bits, Form
from barrierlab.analysis.explain import wording
from barrierlab.analysis.explain.additions import barrier, entry
from barrierlab.analysis.findings import Finding
from barrierlab.analysis.hazards.model import Model
from barrierlab.analysis.sites import Site, SiteAdvice, Sites, masks_key, masks_of
from barrierlab.path import steps as ops
from barrierlab.path.commands.passes import SubpassDependency
from barrierlab.path.parts import Masks, SemaphoreUse
from barrierlab.progress import report

_MOST_RETRIES = 20  # each takes an analysis of the whole path


def bits_of(part: Masks | SemaphoreUse) -> Bits:
    """A semaphore's stage stands as a destination."""
    return Bits(dst_stage=int(part.stage)) if isinstance(part, SemaphoreUse) else Bits.of(part)


def bits_text(masks: Bits, is_semaphore: bool) -> str:
    return wording.stages(masks.src_stage | masks.dst_stage) if is_semaphore else wording.masks_text(masks)


def uses_text(site: Site) -> str:
    """Such as "all 3 captured uses of this call"."""
    count = len(site.uses)
    noun = "this render pass" if site.created else "this call"
    number = "the one" if count == 1 else "both" if count == 2 else f"all {count:,}"
    return f"{number} captured use{'s' * (count > 1)} of {noun}"


def _wait_text(site: Site) -> str:
    """A path holds an event's masks once, at its set. A program has them in two calls."""
    text = " Change the event's wait to match: a legacy set takes only the source stages."
    return text * (site.op == "set_event")


def caller_text(site: Site) -> str:
    """A site reaches past a helper only if that has other callers."""
    return _wait_text(site) + " Leave the helper's other callers as they are." * (len(site.frames) > 1)


def _site_of(sites: Sites, edit: Edit) -> Site | None:
    if isinstance(edit, Declare):
        return None
    return sites.of(edit.step, created=not isinstance(edit, Insert | Move))


def _blamed(sites: Sites, finding: Finding) -> Site | None:
    """Where its remedy applies, or else its later step."""
    own = [edit for edit in finding.advice if getattr(edit, "step", None) == finding.culprit]
    edited = (_site_of(sites, edit) for edit in (*own, *finding.advice))
    in_pass_object = finding.keys[:1] in (("dependencies",), ("attachments",), ("subpasses",))
    return next(filter(None, edited), None) or sites.of(finding.culprit or finding.second, in_pass_object)


def _global_masks(edit: Edit) -> Bits | None:
    """Of an added dependency that names no resource, and so fits every use."""
    if isinstance(edit, Insert) and isinstance(edit.new, ops.Barrier):
        parts: tuple[Masks, ...] = edit.new.barriers
    else:
        parts = (edit.item,) if isinstance(edit, Append) and isinstance(edit.item, Masks) else ()
    if not parts or any(vars(part).get("resource") for part in parts):
        return None
    return reduce(Bits.union, map(Bits.of, parts))


class _Change:
    """The remedies of a site's faults, each spread over all uses of the code that it edits."""

    def __init__(self, sites: Sites, site: Site, findings: Sequence[Finding]) -> None:
        self._sites, self.site, self.findings = sites, site, findings
        self.edits: list[Edit] = []
        self.phrases: list[str] = []
        self.only_adds = self.is_even = True
        self.is_conditional = False
        alike: defaultdict[tuple[Site, Hashable], list[Edit]] = defaultdict(list)
        for edit in dict.fromkeys(edit for finding in findings for edit in finding.advice):
            if edited := _site_of(sites, edit):
                alike[edited, self._kind(edit)].append(edit)
            else:
                self.edits.append(edit)
        for (edited, _), edits in alike.items():
            if phrase := self._spread(edited, edits):
                self.phrases.append(phrase if edited == site else f"in {edited}, {phrase}")

    def _kind(self, edit: Edit) -> Hashable:
        if isinstance(edit, AddBits) and len(edit.keys) == 3:
            return edit.keys[0], masks_key(self._sites.part(edit.step, edit.keys))
        if _global_masks(edit) is None:
            return None, type(edit).__name__, getattr(edit, "keys", ())[-1:]
        if isinstance(edit, Insert):
            return Insert, edit.behind, vars(edit.new)["by_region"]
        assert isinstance(edit, Append)
        return Append, edit.item.but(**dict(Bits().masks()))

    def _spread(self, site: Site, edits: list[Edit]) -> str | None:
        first = edits[0]
        if isinstance(first, AddBits) and len(first.keys) == 3:
            return self._widen(site, [edit for edit in edits if isinstance(edit, AddBits)])
        if _global_masks(first) is None:  # it names a resource or a step, so each use must have its own
            self.is_even &= {getattr(edit, "step", None) for edit in edits} == set(site.uses)
            self.only_adds = False
            self.edits += edits
            return None
        masks = reduce(Bits.union, filter(None, map(_global_masks, edits)))
        text = wording.masks_text(masks)
        if isinstance(first, Insert):
            new = barrier(masks, vars(first.new)["by_region"])
            self.edits += (Insert(use, new, first.behind) for use in site.uses)
            if site.op == "submit" and not first.behind:
                return f"add a barrier {text} at the end of the commands that it submits"
            return f"add a barrier {text} {'after' if first.behind else 'before'} it"
        assert isinstance(first, Append)
        if not isinstance(first.item, SubpassDependency):
            self.edits += (Append(use, first.field, entry(masks)) for use in site.uses)
            return f"add a global entry {text}"
        item, self.only_adds = first.item.but(**dict(masks.masks())), False  # it may replace an implicit one
        last = max(end for end in (item.src, item.dst, 0) if isinstance(end, int))
        fitting = [step for step in self._sites.steps(site) if last < (len(vars(step)["subpasses"]) or 1)]
        self.is_even &= len(fitting) == len(site.uses)
        self.edits += (Append(step.id, first.field, item) for step in fitting)
        ends = (end if isinstance(end, str) else f"subpass {end}" for end in (item.src, item.dst))
        return f"add a dependency from {' to '.join(ends)}: {text}"

    def _widen(self, site: Site, edits: list[AddBits]) -> str:
        name, steps = str(edits[0].keys[0]), self._sites.steps(site)
        old = self._sites.part(edits[0].step, edits[0].keys)
        added = dict.fromkeys((str(edit.keys[2]), edit.bits) for edit in edits)
        for step in steps:
            for index, part in enumerate(vars(step)[name]):
                if masks_key(part) == masks_key(old):
                    self.edits += (AddBits(step.id, (name, index, key), bits) for key, bits in added)
        was, more, is_semaphore = bits_of(old), Bits(), isinstance(old, SemaphoreUse)
        for key, bits in added:
            more = more.union(Bits().with_field(FIELDS.index(key) if key in FIELDS else 2, int(bits)))
        if len(set().union(*map(masks_of, steps))) == 1:
            return f"use {bits_text(was.union(more), is_semaphore)}"
        self.is_conditional |= len(steps) > 1
        words = bits_text(more, True) if is_semaphore else wording.bits_in_fields(Form.BARRIER, more, "to")
        return f"add {words} where it has {bits_text(was, is_semaphore)}"


class _Faults:
    def __init__(self, model: Model) -> None:
        self.model = model

    @cached_property
    def invalid(self) -> set[object]:
        return {(f.rule, f.second, f.resource) for f in self.model.invalid if f.kind.is_fault}

    @cached_property
    def hazards(self) -> set[object]:
        return {pair.key for pair in self.model.hazards}

    def mended_by(self, changes: Sequence[_Change]) -> list[_Change] | None:
        """None if the changes bring a new fault. More synchronization can only uncover old hazards."""
        report("Checking the advice for each call site")
        edits = (edit for change in changes for edit in change.edits)
        after = _Faults(self.model.of(follow(self.model.path, edits)))
        only_add = all(change.only_adds for change in changes)
        if after.invalid - self.invalid or (not only_add and after.hazards - self.hazards):
            return None
        return [change for change in changes if after.hazards.isdisjoint(_keys(change.findings))]


def _keys(findings: Iterable[Finding]) -> Iterator[object]:
    return ((f.kind, f.resource, f.first, f.second, f.frames_apart) for f in findings if f.advice)


def _advice(change: _Change, is_proven: bool) -> SiteAdvice:
    site = change.site
    if not is_proven:
        text = f"The lab found no single change that is safe for {uses_text(site)}."
        return SiteAdvice(site, text * bool(change.edits and len(site.uses) > 1))
    own = set(change.findings[0].advice)
    steps = {getattr(edit, "step", None) for edit in own}
    is_said = own == {edit for edit in change.edits if getattr(edit, "step", None) in steps}
    whole = f"For {uses_text(site)}, {'; '.join(change.phrases)}." * bool(change.phrases)
    is_enough = not whole or (is_said and not change.is_conditional)
    covers = f"This change covers {uses_text(site)}." * (len(site.uses) > 1)
    text = covers if is_enough else f"That advice is for this finding alone. {whole}"
    if len(kinds := Counter(f.kind for f in change.findings if f.kind.is_hazard)) > 1:
        counts = " and ".join(f"{count:,} {kind}" for kind, count in kinds.items())
        text += f" The site's {counts} are one mistake, so make the change once."
    return SiteAdvice(
        site, (text + caller_text(site)).strip(), tuple(change.edits), whole and whole + _wait_text(site)
    )


def with_site_advice(model: Model, sites: Sites, findings: Sequence[Finding]) -> list[Finding]:
    """The faults of one site share their advice, whichever rules they break."""
    blamed = [_blamed(sites, finding) for finding in findings]
    by_site: defaultdict[tuple[Site, bool], list[Finding]] = defaultdict(list)
    for finding, site in zip(findings, blamed, strict=True):
        if site and finding.advice:
            by_site[site, finding.is_fault].append(finding)
    changes = {key: _Change(sites, key[0], own) for key, own in by_site.items()}
    faults, even = _Faults(model), [change for change in changes.values() if change.is_even]
    proven = faults.mended_by(even) if even else []
    if proven is None:
        retried = even[:_MOST_RETRIES] if len(even) > 1 else []
        proven = [change for change in retried if faults.mended_by([change])]
    advice = {key: _advice(change, change in proven) for key, change in changes.items()}
    return [
        replace(f, at=advice[site, f.is_fault] if f.advice else SiteAdvice(site)) if site else f
        for f, site in zip(findings, blamed, strict=True)
    ]
