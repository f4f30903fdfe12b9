"""Names return addresses by function, file and line, with binutils. What is not sure stays unnamed."""

import contextlib
import os
import re
import shutil
import subprocess
import time
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from barrierlab.path.call_sites import CallSite, CallStack

_SYMBOL = re.compile(r"^([0-9a-f]{16}) ([0-9a-f]{16}) [TtWwi] ([^@\n]+)", re.MULTILINE)
_LINE = re.compile(r"(.+):([1-9]\d*)(?: \(discriminator \d+\))?")
_RUST_HASH = re.compile(r"::h[0-9a-f]{16}$")


def _output(tool: str, *arguments: str, given: str = "") -> str:
    if (found := shutil.which(tool)) is None:
        return ""
    ran = subprocess.run([found, *arguments], input=given, capture_output=True, text=True, errors="replace")
    return ran.stdout


def _image_base(module: str) -> int:
    """A Windows module's addresses count from the base that its header names."""
    if not module.lower().endswith((".exe", ".dll")):
        return 0
    found = re.search(r"(?m)^ImageBase\s+([0-9a-f]+)", _output("objdump", "-p", module))
    return int(found[1], 16) if found else 0


def _with_lines(module: str, offsets: Sequence[int]) -> dict[int, list[CallSite]]:
    """The function of each call, and those that it was inlined into. A call ends just before its return."""
    base = _image_base(module)
    addresses = "".join(f"{base + offset - 1:#x}\n" for offset in offsets)
    text = _output("addr2line", "-afiC", "-e", module, given=addresses)
    found = {}
    for offset, block in zip(offsets, re.split(r"(?m)^0x[0-9a-f]+\n", text)[1:], strict=False):
        rows = block.splitlines()
        places = [_LINE.fullmatch(row) for row in rows[1::2]]
        if places and places[0]:  # without a line, addr2line names the nearest symbol, which may be any
            found[offset] = [
                _site(module, offset, function).but(file=place[1], line=int(place[2]))
                for function, place in zip(rows[::2], places, strict=False)
                if place
            ]
    return found


def _site(module: str, offset: int, function: str | None) -> CallSite:
    name = _RUST_HASH.sub("", function)[:1000] if function and function != "??" else None
    return CallSite(module=module or None, offset=offset, function=name)


def _named(module: str, offsets: Sequence[int]) -> dict[int, list[CallSite]]:
    found = _with_lines(module, offsets) if module else {}
    rest = [offset for offset in offsets if offset not in found]
    listed = partial(_output, "nm", "-SC", "--defined-only", module)
    table = (listed() or listed("-D")) if module and rest else ""
    symbols = sorted(_SYMBOL.findall(table))
    for offset in rest:
        at = bisect_right(symbols, f"{offset - 1:016x}", key=lambda symbol: symbol[0])
        start, size, name = symbols[at - 1] if at else ("0", "0", None)
        found[offset] = [_site(module, offset, name if offset <= int(start, 16) + int(size, 16) else None)]
    return found


def rebuilt_since(moment: float, stacks: Mapping[str, CallStack]) -> list[str]:
    """The modules whose files may no longer be what the program loaded."""
    found = []
    for module in sorted({site.module or "" for stack in stacks.values() for site in stack.stack}):
        with contextlib.suppress(OSError):
            found += [module] * (moment < os.path.getmtime(module) <= time.time())
    return found


def symbolized(stacks: Mapping[str, CallStack], unnamed: Collection[str] = ()) -> dict[str, CallStack]:
    """The same stacks, with the names that their modules' files give, but for the `unnamed` modules."""
    wanted: defaultdict[str, set[int]] = defaultdict(set)
    for site in (site for stack in stacks.values() for site in stack.stack):
        wanted[site.module or ""].add(site.offset or 0)
    named = {
        module: {offset: [_site(module, offset, None)] for offset in wanted.pop(module)} for module in unnamed
    }
    with ThreadPoolExecutor() as pool:
        named |= zip(wanted, pool.map(_named, wanted, map(sorted, wanted.values())), strict=True)
    return {
        name: stack.but(
            stack=tuple(s for site in stack.stack for s in named[site.module or ""][site.offset or 0])
        )
        for name, stack in stacks.items()
    }
