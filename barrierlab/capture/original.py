"""A captured path carries itself as it was captured, so that any later edit of it can be found.

The copy is packed. So it costs other commands nothing, and a search and replace in the file passes it by.
"""

import base64
import lzma
from functools import lru_cache

from barrierlab.errors import BadInput
from barrierlab.path import limits, reader, writer
from barrierlab.path.model import Captured, Path


def with_original(path: Path, frames: tuple[int, int]) -> Path:
    data = lzma.compress(writer.dumps(path).encode(), preset=1)
    return path.but(captured=Captured(frames=frames, path=base64.encodebytes(data).decode()))


@lru_cache(1)
def _unpacked(text: str) -> Path:
    try:
        unpacker = lzma.LZMADecompressor(lzma.FORMAT_XZ, memlimit=1 << 28)
        data = unpacker.decompress(base64.b64decode(text), limits.FILE_BYTES + 1)
        if unpacker.eof:
            return reader.parse(data.decode(), "The path in `[captured]`")
    except (ValueError, lzma.LZMAError):
        pass
    raise BadInput("The path's `[captured]` table is damaged. Capture the program again.")


def original(path: Path) -> Path:
    if path.captured is None:
        raise BadInput(
            "This path does not hold its original capture, so the lab cannot tell what you edited. Make it "
            "with `barrierlab capture`, and keep its `[captured]` table."
        )
    return _unpacked(path.captured.path)
