"""Commands that have no step of their own, and whose accesses are known. Each becomes a `command` step."""

from collections.abc import Callable

from barrierlab.importers.capture.draft import Draft
from barrierlab.importers.capture.objects import Span
from barrierlab.importers.capture.records import Json, Record, each, number
from barrierlab.path.parts import Ref
from barrierlab.spec.tables import Access, Layout, Stage


class Others:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.handlers: dict[str, Callable[[Record], None]] = {
            "vkCmdWriteBufferMarker": self._marker,
            "vkCmdWriteBufferMarker2": self._marker,
            "vkCmdDecodeVideo": self._video,
            "vkCmdEncodeVideo": self._video,
        }

    def _marker(self, command: Record) -> None:
        """Markers are ordered among themselves by their stages, which a path cannot say."""
        span = Span(number(command.args["dstBuffer"]), number(command.args["dstOffset"]), 4)
        written = self._draft.buffer_ref(span, "possibly")
        self._draft.command(f"{command.name}AMD", (written, Stage.COPY, Access.TRANSFER_WRITE))

    def _picture(self, picture: Json, layout: Layout) -> Ref | None:
        if (view := self._draft.view(picture["imageViewBinding"])) is None:
            return None
        cells = view.cells._replace(layer=view.cells.layer + number(picture["baseArrayLayer"]), layers=1)
        if (
            view.image.layout_of(cells) == Layout.GENERAL
            and "unifiedImageLayoutsVideo" in self._draft.objects.features
        ):
            layout = Layout.GENERAL
        return self._draft.image_ref(view.image, cells, layout, Layout.GENERAL)

    def _video(self, command: Record) -> None:
        verb = "DECODE" if "Decode" in command.name else "ENCODE"
        info, decodes = command.args.get(f"p{verb.title()}Info") or {}, verb == "DECODE"
        if "pSetupReferenceSlot" not in info:
            self._draft.unseen("The capture does not show what a video command accesses.", command.name)
            return
        stage, dpb = Stage[f"VIDEO_{verb}_KHR"], Layout[f"VIDEO_{verb}_DPB_KHR"]
        read, write = Access[f"VIDEO_{verb}_READ_KHR"], Access[f"VIDEO_{verb}_WRITE_KHR"]
        coded, plain = ("src", "dst") if decodes else ("dst", "src")
        span = Span(*(number(info[f"{coded}Buffer{part}"]) for part in ("", "Offset", "Range")))
        accesses = [
            (self._draft.buffer_ref(span, None if decodes else "partly"), stage, read if decodes else write)
        ]
        for slot in each(info.get("pReferenceSlots")):
            accesses.append((self._picture(slot["pPictureResource"], dpb), stage, read))
        setup = (info.get("pSetupReferenceSlot") or {}).get("pPictureResource")
        rebuilt = setup and self._picture(setup, dpb)
        picture = self._picture(info[f"{plain}PictureResource"], Layout[f"VIDEO_{verb}_{plain.upper()}_KHR"])
        if not (
            picture and rebuilt and picture.but(layout=None) == rebuilt.but(layout=None)
        ):  # they may coincide
            accesses.append((picture, stage, write if decodes else read))
        self._draft.command(f"{command.name}KHR", *accesses, (rebuilt, stage, write))
