"""Reads the output of `gfxrecon-convert`: JSON lines, or one JSON array. Neither is ever held whole."""

import io
import json
import pathlib
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import IO

from barrierlab.importers import limits
from barrierlab.importers.capture import records
from barrierlab.importers.capture.gfxr import Binary
from barrierlab.importers.capture.records import Broken, Json, Progress, Record, chained, each, number, plain

_CHUNK = 1 << 18
_BETWEEN = re.compile(r"(?:\[gfxrecon\][^\n]*|[\s,\[\]\ufeff])*")
_BARE_FLOAT = re.compile(r"(?<=[:\[,])-?(?:nan(?:\(ind\))?|inf)(?=[,\]}])")  # as 0.9 prints them
_TRIMMED_NAME = re.compile(r"_(frames?_\d+|trim_trigger)")
# The capture layer writes mapped memory out just before these.
_FLUSHES = ("vkUnmapMemory", "vkFlushMappedMemoryRanges", "vkQueueSubmit", "vkFreeMemory")
_MARKERS = {
    ("state", "BeginMarker"): records.STATE_BEGIN,
    ("state", "EndMarker"): records.STATE_END,
    ("frame", "EndMarker"): records.FRAME_END,
}
_TOOLS = {"gfxrecon-version": "GFXReconstruct", "vulkan-version": "Vulkan"}


def _objects(stream: IO[str], reached: Callable[[int], None]) -> Iterator[tuple[Json, int]]:
    decode = json.JSONDecoder(strict=False).raw_decode
    text, at, line, done, ended = "", 0, 1, 0, False
    while True:
        start = _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
        error = None
        if start < len(text):
            try:
                found, end = decode(text, start)
            except json.JSONDecodeError as caught:
                error = caught
            except (RecursionError, ValueError):
                raise Broken(
                    line + text.count("\n", at, start),
                    "this call is nested too deeply, or a number in it is too long.",
                ) from None
            else:
                line += text.count("\n", at, start)
                yield found, line
                line += text.count("\n", start, end)
                at = end
                continue
        elif ended:
            return
        if error and _BARE_FLOAT.match(text, error.pos):
            text = text[:start] + _BARE_FLOAT.sub("0", text[start:])
            continue
        unfinished = error is None or "Unterminated" in error.msg or error.pos >= len(text.rstrip()) - 16
        if error and (ended or not unfinished):
            cause = (
                "the capture is cut off inside this call."
                if unfinished
                else f"not valid JSON: {error.msg.lower()}."
            )
            raise Broken(line + text.count("\n", at, start if unfinished else error.pos), cause)
        if len(text) - at > limits.CALL_BYTES:
            raise Broken(line, f"one call is longer than the limit of {limits.CALL_BYTES:,} bytes.")
        reached(done)
        more = stream.read(max(_CHUNK, len(text) - at))
        text, at, done, ended = text[at:] + more, 0, done + len(more), not more


def _version(record: Json, key: str) -> tuple[int, ...]:
    match = re.match(r"\D*(\d{1,9})\.(\d{1,9})\.(\d{1,9})", str(record.get(key)))
    return tuple(map(int, match.groups())) if match else ()


def _dropped_calls(converter: Json, capture: Json) -> str | None:
    """A converter that is older than the capture drops the calls that it does not know."""
    for key, what in _TOOLS.items():
        versions = _version(converter, key), _version(capture, key)
        if versions[0] and versions[0] < versions[1]:
            older, newer = (".".join(map(str, version)) for version in versions)
            return (
                f"Calls that gfxrecon-convert does not know: it is of {what} {older}, and the capture of "
                f"{newer}. Convert it with one that is at least as new."
            )
    return None


class _Trimming:
    """0.9 prints no markers. There the blocks that restore contents leave a gap after the last bind."""

    def __init__(self, header: Json) -> None:
        self.is_undecided = str(header.get("json-version")).startswith("0.8")
        self._is_trimmed = bool(_TRIMMED_NAME.search(str(header.get("source-path"))))
        self._last = "", 0

    def ends_before(self, name: str, block: int) -> bool:
        (last, its_block), self._last = self._last, (name, block)
        if last.startswith("vkBind") and block > its_block + 3 and not name.startswith(_FLUSHES):
            self._is_trimmed = True
        self.is_undecided = not name.startswith(("vkQueue", "vkAcquireNext"))
        return self._is_trimmed and not self.is_undecided


class JsonReader:
    def __init__(self, name: str, calls: pathlib.Path | str, binary: Binary | None = None) -> None:
        """`calls` is a file or pasted text. `binary` is the .gfxr file that it was made from."""
        self._name, self._calls, self._binary = name, calls, binary
        self._with_data: dict[str, Callable[[Json, int], None]] = {
            "vkCreateShaderModule": self._module,
            "vkCreateShaders": self._shader_objects,
            **{f"vkCreate{kind}Pipelines": self._inline for kind in ("Graphics", "Compute", "RayTracing")},
            "vkCmdPushConstants": self._constants,
            "vkUpdateDescriptorSetWithTemplate": self._template_data,
            "vkCmdPushDescriptorSetWithTemplate": self._template_data,
        }

    def place(self, line: int) -> str:
        return f"{self._name}, line {line} of its JSON" if self._binary else f"{self._name}:{line}"

    def _open(self) -> tuple[IO[str], int]:
        if isinstance(self._calls, str):
            return io.StringIO(self._calls), len(self._calls)
        return self._calls.open(encoding="utf-8", errors="replace"), self._calls.stat().st_size

    def records(self, reached: Progress) -> Iterator[Record]:
        stream, size = self._open()
        header: Json = {}
        trimming = _Trimming(header)
        with stream:
            for found, line in _objects(stream, lambda done: reached(done, size)):
                try:
                    if call := found.get("function") or found.get("vkFunc"):
                        name, args = plain(call["name"]), call.get("args") or {}
                        if trimming.is_undecided and trimming.ends_before(name, int(found.get("index", 0))):
                            yield Record(records.STATE_END, {}, line)
                        if name in self._with_data:
                            self._with_data[name](args, int(found.get("index", 0)))
                        yield Record(name, args, line, call.get("return"), thread=call.get("thread", 0))
                    elif "header" in found:
                        header, trimming = found["header"], _Trimming(found["header"])
                    elif other := self._other(found, header, line):
                        yield other
                except (AttributeError, KeyError, TypeError, ValueError, OverflowError):
                    raise Broken(line, "this is not a record of gfxrecon-convert.") from None

    @staticmethod
    def _other(found: Json, header: Json, line: int) -> Record | None:
        if "method" in found:
            raise Broken(line, "this is a capture of Direct3D 12. Only Vulkan is imported.")
        if found.get("meta", {}).get("name") == "InitImageCommand":
            args = found["meta"]["args"]
            return Record(records.IMAGE_LAYOUT, {"image": args["image_id"], "layout": args["layout"]}, line)
        if found.get("annotation", {}).get("label") == "operation":
            sentence = _dropped_calls(header, json.loads(found["annotation"]["data"]))
            return Record(records.LEFT_OUT, {"text": sentence}, line) if sentence else None
        for (key, type), marker in _MARKERS.items():
            if key in found and found[key]["marker_type"] == type:
                return Record(marker, {}, line)
        return None

    def _printed(self, data: Json) -> Json:
        """Bytes are an array, or the name of a file in the capture's folder, or are left out."""
        if isinstance(data, list):
            return partial(bytes, data)
        if isinstance(self._calls, str) or not isinstance(data, str) or not data.endswith(".bin"):
            return None
        folder = self._calls.resolve().parent
        file = (folder / data.replace("\\", "/")).resolve()
        return partial(records.shader_file, file) if file.is_relative_to(folder) else None

    def _module(self, args: Json, block: int) -> None:
        info = args["pCreateInfo"]
        info["pCode"] = (
            partial(self._binary.module, number(args["pShaderModule"]))
            if self._binary
            else self._printed(info.get("pCode"))
        )

    def _in_block(self, infos: list[Json], block: int) -> None:
        sizes = [number(info.get("codeSize")) for info in infos]
        for index, info in enumerate(infos):
            printed = self._printed(info.get("pCode"))
            info["pCode"] = printed or (self._binary and partial(self._binary.code, block, sizes, index))

    def _shader_objects(self, args: Json, block: int) -> None:
        infos = each(args["pCreateInfos"])
        self._in_block([info for info in infos if "BINARY" not in str(info.get("codeType"))], block)

    def _inline(self, args: Json, block: int) -> None:
        infos = each(args["pCreateInfos"])
        stages = (
            s for info in infos for s in ([info["stage"]] if "stage" in info else each(info.get("pStages")))
        )
        self._in_block([*filter(None, (chained(s, "SHADER_MODULE_CREATE_INFO") for s in stages))], block)

    def _constants(self, args: Json, block: int) -> None:
        values, size = args.get("pValues"), number(args.get("size"))
        if self._binary:
            args["pValues"] = partial(self._binary.constants, block, number(args["commandBuffer"]), size)
        else:
            args["pValues"] = (
                None if isinstance(values, list) and len(values) != size else self._printed(values)
            )

    def _template_data(self, args: Json, block: int) -> None:
        """0.9 does not print the descriptors."""
        data = args.get("pData")
        if isinstance(data, dict) and "imageInfos" in data:
            data.setdefault("accelerationStructures", data.get("accelStructViews"))
        elif self._binary:
            template = number(args["descriptorUpdateTemplate"])
            args["pData"] = partial(self._binary.descriptors, block, template, "commandBuffer" in args)
        else:
            args["pData"] = None
