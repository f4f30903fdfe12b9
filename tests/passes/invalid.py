"""Passes that are invalid or read undefined contents, each with its clean twin."""

from tests.passes.twins import (
    LEFT,
    LOAD,
    LOCAL,
    NO_LOAD,
    NO_STORE,
    REGION,
    RIGHT,
    STENCIL,
    TAKES_LOCAL_READ,
    TO_COLOR,
    TO_INPUT,
    TWO,
    aliases,
    apart,
    barrier,
    dependency,
    depth_resolve,
    either,
    g,
    held,
    lighting,
    loads,
    missing,
    onto,
    read,
    render_pass,
    rendering,
    twins,
)

DRAWN = barrier("ALL/MEMORY_WRITE > ALL/MEMORY_READ|MEMORY_WRITE")
FRESH = barrier("NONE > COLOR/CW", on=['resource = "fresh"', 'new_layout = "GENERAL"'])
UNDEFINED = [
    twins(
        "beside the area",
        "never-written",
        FRESH,
        onto("fresh", settings=[LEFT]),
        DRAWN,
        read("fresh", either(RIGHT, LEFT)),
    ),
    twins(
        "blending of one target",
        "discarded-by-load-op",
        rendering(f"color = [{g('p', NO_LOAD)}, {g('q')}]", "draw blend = " + either('"p"', '"q"')),
    ),
    twins(
        "blend without a load",
        "discarded-by-load-op",
        onto("p", either(NO_LOAD, LOAD), body="draw blend = true"),
    ),
    twins(
        "stored without a load",
        "discarded-by-load-op",
        onto("p", NO_LOAD, either('store = "STORE"', NO_STORE), body=""),
        DRAWN,
        read("p"),
    ),
    twins(
        "cleared in part",
        "discarded-by-load-op",
        onto("p", NO_LOAD, body=f'clear_attachments color = "p", {LEFT}'),
        DRAWN,
        read("p", either(RIGHT, LEFT)),
    ),
    twins(
        "cleared layer",
        "discarded-by-load-op",
        onto("three", 'load = "DONT_CARE"', body='clear_attachments color = "three", layer = 1, layers = 2'),
        DRAWN,
        read("three", f"layer = {either(0, 2)}"),
    ),
    twins(
        "drawn views",
        "discarded-by-load-op",
        onto("eyes", 'load = "DONT_CARE"', body=either("", "draw"), settings=["view_mask = 3"]),
        DRAWN,
        read("eyes"),
    ),
    twins(
        "preserve",
        "not-preserved",
        render_pass(
            [held("p"), held("q")],
            [
                f"color = {g('p')}",
                f"color = {g('q')}, preserve = " + either("[]", '"p"'),
                f"input = {g('p')}",
            ],
            [dependency(n, n + 1, "ALL_GRAPHICS/CW > ALL_GRAPHICS/INPUT|CW") for n in (0, 1)],
            f"{TWO}; next_subpass; {loads('p')}",
        ),
    ),
]


def same(layout):
    return f'old_layout = "{layout}", new_layout = "{layout}"'


def inner(*flags, masks=TO_INPUT, on=()):
    return f"draw; {barrier(masks, 'by_region', *flags, on=on)}"


def self_dependent(flags, barrier_flags, api="sync2"):
    subpass = f"color = {g('eyes')}, view_mask = 3"
    allowing = dependency(0, 0, TO_COLOR, REGION, flags)
    body = f"{inner(masks=TO_COLOR)}, {barrier_flags}"
    return render_pass([held("eyes")], [subpass], [allowing], body, f'api = "{api}"')


IS_LOCAL = f"view_local = {either('false', 'true')}"
# These run, and the layer names the same rule.
INVALID = [
    twins("no local read", "09553", onto("p", body=inner(masks=TO_COLOR)), head=missing(TAKES_LOCAL_READ)),
    twins(
        "vertex stage",
        "09556",
        onto("p", body=inner(masks=f"{either('VS', 'FS')} > FS")),
        head=TAKES_LOCAL_READ,
    ),
    twins(
        "not by region",
        "07891",
        onto("p", body=f"draw; {barrier(TO_COLOR)}, by_region = {either('false', 'true')}"),
        head=TAKES_LOCAL_READ,
    ),
    twins(
        "image barrier",
        "09555",
        rendering(
            f'color = ["target", {g("p")}]',
            inner(
                masks=TO_COLOR,
                on=[
                    either(
                        f'resource = "target", {same("COLOR_ATTACHMENT_OPTIMAL")}',
                        f'resource = "p", {same("GENERAL")}',
                    )
                ],
            ),
        ),
        head=TAKES_LOCAL_READ,
    ),
    twins(
        "input layout",
        "04151",
        either(rendering('color = "target"', 'draw fragment.input = "target"'), onto("p", body=loads("p"))),
    ),
    twins(
        "barrier of all views",
        "07893",
        onto("eyes", body=f"{inner(masks=TO_COLOR)}, {IS_LOCAL}", settings=["view_mask = 3"]),
        head=TAKES_LOCAL_READ,
    ),
    twins("view-local outside", "01186", f"{barrier(TO_COLOR)}, view_local = {either('true', 'false')}"),
    twins("self-dependency", "03060", self_dependent(IS_LOCAL, LOCAL)),
    twins("legacy self-dependency", "00872", self_dependent(IS_LOCAL, LOCAL, "legacy")),
    twins("offset of a global dependency", "03092", lighting(f"view_offset = {either(1, 0)}")),
    twins(
        "view-local without views",
        "03059",
        render_pass(
            [held("p"), held("q")],
            [f"color = {g('p')}", f"color = {g('q')}"],
            [dependency(0, 1, TO_COLOR, f"view_local = {either('true', 'false')}")],
            TWO,
        ),
    ),
    twins("stencil write", "06887", apart(body=f'draw stencil = "{either("write", "test")}"')),
    twins(
        "stencil layout",
        "03318",
        apart(within=either("DEPTH_STENCIL_READ_ONLY_OPTIMAL", "STENCIL_READ_ONLY_OPTIMAL")),
    ),
    twins(
        "final stencil layout",
        "00189",
        apart(final=either("STENCIL_READ_ONLY_OPTIMAL", "GENERAL")),
        read("ds", STENCIL),
    ),
    twins("feedback usage", "10780", onto(either("plain", "p"), LOAD, "feedback_loop = true")),
    twins(
        "aspect of a clear",
        "07885",
        render_pass(
            [held("z")], [f"depth = {g('z')}"], body=f"clear_attachments {either('stencil', 'depth')} = true"
        ),
    ),
]

# These are refused.
BLOCKING = [
    twins("area too wide", "06079", onto("p", settings=[f"origin = [{either(5, 4)}, 0], {LEFT}"])),
    twins(
        "area too high",
        "02853",
        render_pass([held("p")], [f"color = {g('p')}"], more=f"origin = [0, {either(1, 0)}], {LEFT}"),
    ),
    twins("too many views", "12403", onto("eyes", settings=[f"view_mask = {either(4, 2)}"])),
    twins("too many views of an object", "04536", lighting(masks=(either(7, 3), 3))),
    twins("views in one subpass", "03058", lighting(masks=(3, either(0, 3)))),
    twins(
        "clear of no attachment", "07271", onto("p", body="clear_attachments color = " + either('"q"', '"p"'))
    ),
    twins(
        "clear outside the area",
        "00016",
        onto("p", body=f'clear_attachments color = "p", {either(RIGHT, LEFT)}', settings=[LEFT]),
    ),
    twins(
        "clear of no layer",
        "06937",
        onto("eyes", body=f'clear_attachments color = "eyes", layer = {either(2, 1)}'),
    ),
    twins(
        "clear of a view",
        "00018",
        onto(
            "eyes",
            body=f'clear_attachments color = "eyes", layer = {either(1, 0)}',
            settings=["view_mask = 3"],
        ),
    ),
    twins("never resumed", "06010", onto("p", settings=[f"suspend = {either('true', 'false')}"])),
    twins("never suspended", "06192", onto("p", settings=[f"resume = {either('true', 'false')}"])),
    twins(
        "command between",
        "06011",
        onto("p", settings=["suspend = true"]),
        either('fill_buffer dst = "a"', ""),
        onto("p", settings=["resume = true"]),
    ),
    twins(
        "pass between",
        "06012",
        onto("p", settings=["suspend = true"]),
        either(onto("q"), ""),
        onto("p", settings=["resume = true"]),
    ),
    twins(
        "resumed differently",
        "resumed-differently",
        onto("p", settings=["suspend = true"]),
        onto(either("q", "p"), settings=["resume = true"]),
    ),
    twins("input that is no attachment", "09595", onto("p", body=loads(either("q", "p")))),
    twins(
        "integer blending",
        "06062",
        rendering(f"color = [{g('p')}, {g('words')}]", "draw blend = " + either('"words"', '"p"')),
    ),
    twins("depth resolve of one sample", "03179", depth_resolve("z", either("ds", "ds4"))),
    twins("depth resolve to another format", "03181", depth_resolve(either("z16", "z"))),
    twins("aliases without the flag", "02533", aliases(either("false", "true"))),
]
