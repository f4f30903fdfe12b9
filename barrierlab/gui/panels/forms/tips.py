"""One line on each field whose title does not say enough. Keys are a field, or "Class.field"."""

from barrierlab.path.fields import Model

_TIPS = {
    "label": "A debug label. A / nests it, and the stream folds by it.",
    "disabled": "A disabled step stays in the file but does not run.",
    "assumed": "An importer guessed this step's accesses. Untick it once you have checked them.",
    "incomplete": "An importer could not see all of this step's accesses. Add the rest, and untick it.",
    "poll": "The program only looked, so advice never counts on this wait.",
    "accessed": "The range is an upper bound from an import, so a hazard on it may be only possible.",
    "api": "sync2 or the Vulkan 1.0 calls, whose masks are coarser.",
    "maintained": "The lab may change or remove it to keep barriers up to date. Any edit makes it yours.",
    "by_region": "The dependency is framebuffer-local (VK_DEPENDENCY_BY_REGION_BIT).",
    "value": "The 32-bit word that is written, or that the shader starts from.",
    "HostWait.value": "Counts within the frame: 0 is the previous frame's last value.",
    "work": "Iterations of arithmetic in the shader, to make it slow.",
    "groups": "Workgroup counts, such as 8 or 8 × 8.",
    "count": "How many draw calls are recorded.",
    "indirect": "The buffer that holds the arguments.",
    "storage": "Read and written by the shader.",
    "input": "An input attachment of the current subpass.",
    "shader": "Your own GLSL, from the Path panel or from a file. Its accesses must equal the declared ones.",
    "fence": "Names the submit's fence, so that a host wait can wait for that submit alone.",
    "event": "Any name. Events need no declaration.",
    "host_wait": "The host waits on a fence until the image is acquired.",
    "Buffer.size": "In bytes, such as 256, 0x100 or 4 KiB.",
    "extent": "Width and height, such as 256 × 256.",
    "Image.layout": "The layout before the first frame. With one, the image starts with defined contents.",
    "layout": "The layout that the command assumes.",
    "host_visible": "The host can map it.",
    "per_frame": "Each frame in flight has its own copy.",
    "sharing": "An exclusive resource needs a release and an acquire to change queue family.",
    "per": "One semaphore for each frame in flight, for each swapchain image, or for the whole path.",
    "family": "Queues with the same family are distinct queues of one family.",
    "frames_in_flight": "The host waits for frame n before it starts frame n + this.",
    "repeat": "The frame follows itself. Untick it for one that starts afresh each time, such as a capture.",
    "readback": "Read after each frame and hashed, in this order. The lab supplies the barriers for that.",
    "hash_basis": "The offset basis of the 64-bit FNV-1a hash.",
}


def tip_for(record: Model, field: str) -> str:
    return _TIPS.get(f"{type(record).__name__}.{field}") or _TIPS.get(field, "")
