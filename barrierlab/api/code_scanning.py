"""Writes the groups of checked paths as SARIF 2.1.0, which code scanning shows at the lines at fault."""

import hashlib
import os
import pathlib
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import Any
from urllib.parse import quote

from barrierlab.analysis.findings import Kind
from barrierlab.analysis.groups import Call, Group, calls_of
from barrierlab.api.accepted import scope_of
from barrierlab.api.results import CheckResult
from barrierlab.api.source import call_lines, is_local, shown_frames
from barrierlab.path.call_sites import CallSite

Json = dict[str, Any]

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROOT = "SRCROOT"
_MOST_RELATED = 100
_ROLES = {"culprit": "The call at fault", "earlier": "The earlier access", "later": "The later access"}
_RULES = {
    "raw": "A read may not see an earlier write",
    "war": "A write may overtake an earlier read",
    "waw": "A write may overtake an earlier write",
}


def _repository() -> pathlib.Path:
    here = pathlib.Path.cwd()
    return next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)


def _message(text: str) -> Json:
    """Brackets would start a link."""
    return {"text": text.replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")}


class _Files:
    def __init__(self, root: pathlib.Path) -> None:
        self.root = root.resolve()
        self.inside = cache(self._inside)

    def _inside(self, file: str | None) -> str | None:
        """Its name in the repository. A program that was built elsewhere has it after another prefix."""
        if not file or not is_local(file):
            return None
        named = pathlib.Path(os.path.realpath(file))
        if os.path.isabs(file) and named.is_relative_to(self.root):
            return named.relative_to(self.root).as_posix()
        if os.path.isabs(file) and os.path.exists(file):
            return None
        parts = [
            part for part in os.path.normpath(file.replace("\\", "/")).split("/") if part not in ("", "..")
        ]
        ends = ("/".join(parts[start:]) for start in range(len(parts)))
        return next((end for end in ends if os.path.isfile(self.root / end)), None)

    def artifact(self, file: str) -> Json:
        if inside := self.inside(file):
            return {"uri": quote(inside), "uriBaseId": _ROOT}
        return {"uri": pathlib.Path(file).as_uri() if os.path.isabs(file) else quote(file)}

    def location(self, frame: CallSite) -> Json:
        found: Json = {}
        if frame.file and frame.line:
            region = {"startLine": frame.line}
            found["physicalLocation"] = {"artifactLocation": self.artifact(frame.file), "region": region}
        kind = "function" if frame.function else "module"
        return found | {"logicalLocations": [{"name": frame.function or str(frame), "kind": kind}]}


def _main_location(files: _Files, name: str, group: Group, calls: list[Call]) -> Json:
    """The site's own line, or else the nearest in the repository. Without any, the path's file."""
    at = group.findings[0].at
    frames = [*(at.site.frames[-1:] if at else ()), *(frame for call in calls for frame in call.stack)]
    lined = [frame for frame in frames if frame.file and frame.line]
    outside = [frame for call in calls for frame in shown_frames(call) if frame in lined]
    if frame := next((frame for frame in lined if files.inside(frame.file)), next(iter(outside), None)):
        return files.location(frame)
    file = os.path.abspath(name) if os.path.exists(name) else name
    physical = {"artifactLocation": files.artifact(file), "region": {"startLine": 1}}
    return (files.location(frames[0]) if frames else {}) | {"physicalLocation": physical}


def _related(files: _Files, calls: list[Call]) -> list[Json]:
    found: dict[object, Json] = {}
    for call in calls:
        for depth, frame in enumerate(shown_frames(call)):
            text = f"{_ROLES[call.role]}{' is called from here' * bool(depth)}: {frame}"
            related = {"id": len(found), **files.location(frame), "message": _message(text)}
            found.setdefault((call.role, frame.key), related)
    return [*found.values()][:_MOST_RELATED]


def _identity(name: str, group: Group, calls: list[Call]) -> str:
    """It has no line, offset or step number."""
    at, first = group.findings[0].at, group.findings[0]
    if at and calls:
        return "\n".join([group.rule, *map(scope_of, at.site.frames)])
    return "\n".join([group.rule, pathlib.PurePath(name).name, first.resource or ""])


def _level(group: Group) -> str:
    if group.findings[0].is_fault:
        return "error"
    return "note" if group.kind == Kind.NOTE or group.kind == Kind.WASTE else "warning"


def sarif(results: Iterable[tuple[str, CheckResult]], root: str | os.PathLike[str] | None = None) -> Json:
    """One result for each group, of paths given with their names. `root` defaults to the repository's."""
    from barrierlab import __version__

    files, seen = _Files(pathlib.Path(root) if root else _repository()), Counter[str]()
    rules: dict[str, int] = {}
    found, gaps = list[Json](), list[Json]()
    for name, result in results:
        gaps += ({"level": "warning", "message": _message(f"{name}: {gap}")} for gap in result.unchecked)
        for group in result._groups:
            calls = calls_of(result._sites, group.findings)
            seen[identity := _identity(name, group, calls)] += 1
            digest = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:32]
            title = group.findings[0].title + f", {group.count:,} times" * (group.count > 1)
            text = "\n".join([f"{title}: {group.text}", *call_lines(calls, bool(group.advice))])
            found.append(
                {
                    "ruleId": group.rule,
                    "ruleIndex": rules.setdefault(group.rule, len(rules)),
                    "level": _level(group),
                    "message": _message(text),
                    "locations": [_main_location(files, name, group, calls)],
                    "relatedLocations": _related(files, calls),
                    "partialFingerprints": {"barrierlab/v1": f"{digest}:{seen[identity]}"},
                    "occurrenceCount": group.count,
                    "properties": {
                        "path": name,
                        "kind": str(group.kind),
                        "certain": group.findings[0].certain,
                    },
                }
            )
    described = [{"id": rule, "shortDescription": {"text": _RULES.get(rule, rule)}} for rule in rules]
    run = {
        "tool": {"driver": {"name": "barrierlab", "version": __version__, "rules": described}},
        "invocations": [{"executionSuccessful": True, "toolExecutionNotifications": gaps}],
        "originalUriBaseIds": {_ROOT: {"uri": files.root.as_uri().removesuffix("/") + "/"}},
        "results": found,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}
