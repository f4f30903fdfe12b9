"""Results with chosen figures, and a path that is quick to time."""

from barrierlab.measure.results import Results, Samples, Series, Setting, Time
from barrierlab.measure.tally import text_and_digest
from barrierlab.runtime.worker.messages import Validation
from tests.support import path_of

WOBBLE = (0.99, 1.0, 1.01, 0.995, 1.005)
TEXT, DIGEST = text_and_digest(
    path_of('steps = [{ op = "fill_buffer", dst = "a", value = 7 }]\n[buffers]\na = { size = 16 }')
)


def series(name, record=10.0, gpu=50.0, frame=100.0, runs=5, **changes):
    means = {Time.RECORD: record, Time.GPU: gpu, Time.FRAME: frame}
    samples = {
        time: Samples(values=tuple(mean * factor for factor in WOBBLE[:runs]))
        for time, mean in means.items()
        if mean is not None
    }
    fields = {"name": name, "label": name, "title": "", "validation": Validation.OFF, "faults": ()}
    fields |= {"hashes": {"00ff": 10}, "wrong_hashes": 0, "vsync": False, "notes": (), "samples": samples}
    return Series(**fields | {"digest": DIGEST, "text": TEXT} | changes)


def results(*paths, runs=5, **machine):
    fields = {"device": "Test GPU", "device_kind": "discrete", "driver": "Driver 1.2", "api": "1.4.0"}
    fields |= {"layer": None, "system": "Linux x86_64", "compiled_loop": True, "barrierlab": "0"}
    return Results(
        started="2026-01-02 03:04:05 UTC",
        machine=Setting(**fields | machine),
        runs=runs,
        planned_runs=runs,
        frames=600,
        parts=1,
        dropped=60,
        paths=paths,
    )


FILLS = """
readback = ["out"]
steps = [
  {{ op = "fill_buffer", dst = "a", value = 1 }},
  {{ op = "fill_buffer", dst = "b", value = 2 }},
  {{ op = "submit" }},
  {{ op = "fill_buffer", dst = "out", value = 3 }},
]
[buffers]
a = {{ size = {size} }}
b = {{ size = 64 }}
out = {{ size = 64 }}
"""


def fills(size):
    """A clean path of two submits, whose GPU time follows `size`."""
    return path_of(FILLS.format(size=size))
