"""Frames shaped like those of engines, as the text of path files. Each is right, and has some waste.

`python -m benchmarks.frames SHAPE STEPS` prints one.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import count
from random import Random

SLICE = 256
TESTS = "EARLY_FRAGMENT_TESTS|LATE_FRAGMENT_TESTS"
DRAWN = "COLOR_ATTACHMENT_OUTPUT", "COLOR_ATTACHMENT_WRITE"
TESTED = TESTS, "DEPTH_STENCIL_ATTACHMENT_READ|DEPTH_STENCIL_ATTACHMENT_WRITE"
SAMPLED = "FRAGMENT_SHADER", "SHADER_SAMPLED_READ"
COMPUTED = "COMPUTE_SHADER", "SHADER_WRITE"
COMPUTING = "COMPUTE_SHADER", "SHADER_READ|SHADER_WRITE"
ANYTHING = "ALL_COMMANDS", "MEMORY_READ|MEMORY_WRITE"
DEPTH = '{ name = "depth", store = "DONT_CARE" }'
READ_ONLY = "SHADER_READ_ONLY_OPTIMAL"

Half = tuple[str, str]


def entry(src: Half, dst: Half, image: str = "", old: str = "", new: str = "") -> str:
    masks = (
        f'src_stage = "{src[0]}", src_access = "{src[1]}", dst_stage = "{dst[0]}", dst_access = "{dst[1]}"'
    )
    return (
        f'{{ {masks}, resource = "{image}", old_layout = "{old}", new_layout = "{new}" }}'
        if image
        else f"{{ {masks} }}"
    )


def barrier(*entries: str) -> str:
    return f'{{ op = "barrier", barriers = [{", ".join(entries)}] }}'


def part(name: str, first: int, slices: int = 1) -> str:
    return f'{{ name = "{name}", offset = {first * SLICE}, size = {slices * SLICE} }}'


def file(head: str, steps: Iterable[str], **tables: dict[str, str]) -> str:
    lines = ["format = 1", head, "steps = [", *(f"  {step}," for step in steps), "]"]
    for table, declared in tables.items():
        lines += [f"[{table}]", *(f"{name} = {{ {fields} }}" for name, fields in declared.items())]
    return "\n".join(lines) + "\n"


def renderer(size: int, seed: int = 1) -> str:
    """Passes of up to 120 draws, each with its own uniform slice, a mesh and six textures.

    A pass draws to one of eight targets, and some of its draws sample what the pass before it drew.
    """
    random, steps = Random(seed), ['{ op = "host_write", dst = "uniforms" }']
    meshes, textures, targets = 100, 200, 8

    def draw(number: int, earlier: str) -> str:
        mesh, sampled = random.randrange(meshes), [f'"texture{n}"' for n in random.sample(range(textures), 6)]
        sampled[0] = f'"{earlier}"' if random.random() < 0.3 else sampled[0]
        return (
            f'{{ op = "draw", vertices = 3, vertex_buffer = ["vertices{mesh}"], '
            f'index_buffer = "indices{mesh}", '
            f"vertex = {{ uniform = [{part('uniforms', number)}] }}, "
            f'fragment = {{ sampled = [{", ".join(sampled)}] }}, depth = "write" }}'
        )

    for number in range(size):
        room = size - len(steps) - 4
        if room < 1:
            break
        target, earlier = (f"target{n % targets}" for n in (number, number - 1))
        after = ANYTHING if number % 5 == 0 else SAMPLED
        steps += [
            barrier(
                entry((SAMPLED[0], "NONE"), DRAWN, target, "UNDEFINED", "COLOR_ATTACHMENT_OPTIMAL"),
                entry(
                    (TESTS, "DEPTH_STENCIL_ATTACHMENT_WRITE"),
                    TESTED,
                    "depth",
                    "UNDEFINED",
                    "ATTACHMENT_OPTIMAL",
                ),
            ),
            f'{{ op = "begin_rendering", color = ["{target}"], depth = {DEPTH} }}',
            *(draw(len(steps) + n, earlier) for n in range(min(random.randint(20, 120), room))),
            '{ op = "end_rendering" }',
            barrier(entry(DRAWN, after, target, "COLOR_ATTACHMENT_OPTIMAL", READ_ONLY)),
        ]
    image = f'extent = [16, 16], layout = "{READ_ONLY}"'
    return file(
        'frames_in_flight = 2\nreadback = ["target0"]',
        steps,
        buffers={
            "uniforms": f"size = {size * SLICE}, host_visible = true, per_frame = true",
            **{f"{kind}{n}": "size = 256" for kind in ("vertices", "indices") for n in range(meshes)},
        },
        images={
            "depth": 'extent = [16, 16], format = "D32_SFLOAT"',
            **dict.fromkeys((f"target{n}" for n in range(targets)), image),
            **dict.fromkeys((f"texture{n}" for n in range(textures)), image),
        },
    )


def network(size: int, seed: int = 1) -> str:
    """Dispatches on slices of one buffer, with a barrier behind each. Each reads recent results."""
    random, slices = Random(seed), 512

    def steps() -> Iterator[str]:
        for n in range(size // 2):
            inputs = {(n - random.randint(1, 4)) % slices for _ in range(2)}
            reads = [*(part("tensors", at) for at in sorted(inputs)), part("weights", n)]
            written = part("tensors", n % slices)
            yield f'{{ op = "dispatch", storage_read = [{", ".join(reads)}], storage_write = [{written}] }}'
            yield barrier(entry(COMPUTED, COMPUTING))

    buffers = {"tensors": f"size = {slices * SLICE}", "weights": f"size = {size // 2 * SLICE}"}
    return file('readback = ["tensors"]', steps(), buffers=buffers)


def cache(size: int, seed: int = 1) -> str:
    """Each dispatch reads all that was appended so far, and appends a slice."""

    def steps() -> Iterator[str]:
        for n in range(1, size // 2 + 1):
            read, written = part("cache", 0, n), part("cache", n)
            yield f'{{ op = "dispatch", storage_read = [{read}], storage_write = [{written}] }}'
            yield barrier(entry(COMPUTED, COMPUTING))

    return file('readback = ["cache"]', steps(), buffers={"cache": f"size = {(size // 2 + 1) * SLICE}"})


def with_mistakes(text: str, every: int = 10) -> str:
    """One barrier entry in ten makes no write available."""
    seen = count()
    return re.sub(
        r'src_access = "\w+_WRITE"', lambda m: m[0] if next(seen) % every else 'src_access = "NONE"', text
    )


SHAPES: dict[str, Callable[..., str]] = {shape.__name__: shape for shape in (renderer, network, cache)}

if __name__ == "__main__":
    sys.stdout.write(SHAPES[sys.argv[1]](int(sys.argv[2])))
