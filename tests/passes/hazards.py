"""Passes with a hazard, each with its clean twin."""

from tests.passes.twins import (
    LEFT,
    LOAD,
    LOCAL,
    LOOPED,
    NO_LOAD,
    NO_STORE,
    READS_A,
    RIGHT,
    SAMPLES_LOOP,
    STENCIL,
    TAKES_LOCAL_READ,
    TESTS_TO_COPY,
    TO_COLOR,
    TO_COPY,
    TO_INPUT,
    TWO,
    WRITES_A,
    aliases,
    barrier,
    clear,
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

P_AND_Q = f"color = [{g('p', LOAD, NO_STORE)}, {g('q')}]"
LOCAL_BARRIER = barrier(TO_INPUT, "by_region")
TESTS_BARRIER = barrier("EARLY|LATE/DW > FS/INPUT", "by_region")
LOOP_BARRIER = barrier("COLOR/CW > FS/SAMPLED", "by_region", "feedback_loop")

HAZARDS = [
    twins("render area", "raw", onto("p", settings=[LEFT]), missing(barrier(TO_COPY)), read("p", LEFT)),
    twins(
        "beside the area",
        "outside-render-area",
        onto("p", settings=[LEFT]),
        missing(barrier("COLOR > COPY")),
        read("p", RIGHT),
    ),
    twins(
        "two areas",
        "outside-render-area",
        onto("p", settings=[LEFT]),
        missing(barrier(TO_COLOR)),
        onto("p", settings=[RIGHT]),
    ),
    twins(
        "area that is only read",
        "war",
        onto("p", LOAD, NO_STORE, body='draw unwritten = "p"', settings=[LEFT]),
        f'copy src = "out", dst = {g("p", either(LEFT, RIGHT))}',
    ),
    twins("write mask", "war", read("p"), rendering(P_AND_Q, either("draw", 'draw unwritten = "p"'))),
    twins(
        "load op NONE",
        "waw",
        clear("p"),
        barrier(f"CLEAR/TW > COLOR/{either('CR', 'CW')}"),
        onto("p", NO_LOAD),
    ),
    twins(
        "stencil that is left alone",
        "raw",
        clear("s8"),
        rendering(f"stencil = {g('s8', either(LOAD, NO_LOAD), NO_STORE)}"),
    ),
    twins(
        "clear of a colour",
        "war",
        read("p"),
        rendering(P_AND_Q, "clear_attachments color = " + either('"p"', '"q"')),
    ),
    twins(
        "clear of depth",
        "war",
        read("z"),
        missing(barrier("COPY > EARLY")),
        rendering(f"depth = {g('z', NO_LOAD)}", "clear_attachments depth = true"),
    ),
    twins(
        "clear of a rectangle",
        "war",
        onto(
            "p",
            body="; ".join(
                [
                    loads("p") + ', unwritten = "p"',
                    missing(barrier("FS > COLOR", "by_region")),
                    f'clear_attachments color = "p", {RIGHT}',
                ]
            ),
        ),
    ),
    twins(
        "depth resolve",
        "raw",
        depth_resolve("z"),
        barrier(f"LATE{missing('|COLOR')}/DW{missing('|CW')} > COPY/TR"),
        read("z"),
    ),
    twins(
        "legacy depth resolve",
        "raw",
        depth_resolve("z", more='api = "legacy"'),
        barrier(f"COLOR{missing('|LATE')}/CW{missing('|DW')} > COPY/TR"),
        read("z"),
    ),
    twins(
        "resolve of depth alone",
        "raw",
        depth_resolve('ds, aspect = "DEPTH"', "ds4"),
        barrier(TESTS_TO_COPY),
        read("ds", either('aspect = "DEPTH"', STENCIL)),
    ),
    twins(
        "view mask",
        "raw",
        onto("three", settings=["view_mask = 5"]),
        read("three", f"layer = {either(2, 1)}"),
    ),
    twins(
        "clear of each view",
        "war",
        read("eyes", "layer = 1"),
        onto(
            "eyes",
            LOAD,
            NO_STORE,
            body='clear_attachments color = "eyes"',
            settings=[f"view_mask = {either(3, 1)}"],
        ),
    ),
    twins(
        "subpasses with their own views",
        "waw",
        render_pass(
            [held("eyes")],
            [f"color = {g('eyes')}, view_mask = {mask}" for mask in (1, either(3, 2))],
            body=TWO,
        ),
    ),
    twins("view offset", "aw", lighting(LOCAL, f"view_offset = {either(1, 0)}")),
    twins(
        "view offset around a transition",
        "aw",
        render_pass(
            [held("eyes")],
            ['color = "eyes", view_mask = 1', *[f"input = {g('eyes')}, view_mask = 3"] * 2],
            [
                dependency(0, 1, "COLOR/CW > FS|COLOR/INPUT|CR|CW", LOCAL, f"view_offset = {either(1, 0)}"),
                dependency(1, 2, "ALL_GRAPHICS/CW > FS|COLOR/INPUT|CW"),
            ],
            f"{TWO}; next_subpass; {loads('eyes')}",
        ),
    ),
    twins(
        "view-local and a buffer",
        "raw",
        lighting(f"view_local = {either('true', 'false')}", body=f"{WRITES_A}; next_subpass; {READS_A}"),
    ),
    twins(
        "one view after another",
        "raw",
        lighting(
            LOCAL, f"view_offset = {either(0, -1)}", masks=(1, 2), body=f"{WRITES_A}; next_subpass; {READS_A}"
        ),
    ),
    twins(
        "suspension",
        "waw",
        onto("p", settings=[f"suspend = {either('false', 'true')}"]),
        onto("p", settings=[f"resume = {either('false', 'true')}"]),
    ),
    twins(
        "store op after a suspension",
        "raw",
        onto("p", settings=["suspend = true"]),
        onto("p", settings=["suspend = true, resume = true"]),
        onto("p", settings=["resume = true"]),
        missing(barrier(TO_COPY)),
        read("p"),
    ),
    twins("local read", "raw", onto("p", body=f"draw; {missing(LOCAL_BARRIER)}; {loads('p')}")),
    twins(
        "local read in its own layout",
        "raw",
        rendering(
            f'color = [{{ name = "local", layout = "RENDERING_LOCAL_READ" }}, {g("q")}]',
            f'draw; {missing(LOCAL_BARRIER)}; draw fragment.input = "local", unwritten = "local"',
        ),
    ),
    twins(
        "local read of samples",
        "raw",
        onto("ms", f"resolve = {g('p')}", body=f"draw; {missing(LOCAL_BARRIER)}; {loads('ms')}"),
    ),
    twins(
        "local read of depth",
        "raw",
        rendering(
            f"color = {g('p')}, depth = {g('z')}",
            f'draw depth = "write"; {missing(TESTS_BARRIER)}; {loads("z")}; draw',
        ),
    ),
    twins(
        "local read of depth alone",
        "raw",
        rendering(
            f"depth = {g('z')}",
            f'draw depth = "write"; {missing(TESTS_BARRIER)}; {loads("z")}',
        ),
    ),
    twins(
        "local read of stencil",
        "raw",
        rendering(
            f"color = {g('p')}, depth = {g('ds')}, stencil = {g('ds')}",
            f'draw stencil = "write"; {missing(TESTS_BARRIER)}; {loads("ds", STENCIL)}',
        ),
    ),
    twins(
        "local read with views",
        "raw",
        onto(
            "eyes",
            body=f"draw; {missing(barrier(TO_INPUT, 'by_region', 'view_local'))}; {loads('eyes')}",
            settings=["view_mask = 3"],
        ),
    ),
    twins(
        "local read across a suspension",
        "raw",
        onto("p", settings=["suspend = true"]),
        onto("p", body=f"{missing(LOCAL_BARRIER)}; {loads('p')}", settings=["resume = true"]),
    ),
    twins(
        "a barrier ends with its pass",
        "waw",
        onto("p"),
        missing(barrier(TO_COLOR)),
        onto("p", NO_LOAD, body=f"{barrier(TO_COLOR, 'by_region')}; draw"),
        head=TAKES_LOCAL_READ,
    ),
    twins(
        "feedback loop",
        "raw",
        rendering(
            LOOPED,
            f"draw; {missing(LOOP_BARRIER)}; {SAMPLES_LOOP}",
        ),
    ),
    twins(
        "feedback loop in GENERAL",
        "raw",
        onto(
            "p",
            LOAD,
            "feedback_loop = true",
            body=f"draw; {missing(LOOP_BARRIER)}; draw fragment.sampled = {g('p')}",
        ),
    ),
    twins(
        "plane",
        "raw",
        onto("video", 'aspect = "PLANE_1"'),
        read("video", "aspect = " + either('"PLANE_1"', '"PLANE_0"')),
    ),
    twins("slices", "raw", onto("volume", "layer = 1"), read("volume", f"layer = {either(1, 2)}")),
    twins(
        "transition of slices",
        "war",
        read("volume", "layer = 2"),
        render_pass([held("volume", "layer = 1")], ['color = "volume"']),
        head=missing('features = ["maintenance9"]'),
    ),
    twins("aliases", "waw", either(aliases("true", "VS > COLOR/CW"), aliases("true"))),
]

READS_RATE = "FRAGMENT_SHADING_RATE_ATTACHMENT_KHR/FRAGMENT_SHADING_RATE_ATTACHMENT_READ_KHR"
READS_DENSITY = "FRAGMENT_DENSITY_PROCESS_EXT/FRAGMENT_DENSITY_MAP_READ_EXT"
# lavapipe has neither kind of attachment.
RATES = [
    twins(
        name,
        "raw",
        clear(image),
        either(barrier("CLEAR/TW > FS/SAMPLED"), barrier(f"CLEAR/TW > {reader}")),
        *steps,
    )
    for name, image, reader, steps in (
        ("shading rate", "rates", READS_RATE, [onto("p", settings=[f"shading_rate = {g('rates')}"])]),
        ("density map", "density", READS_DENSITY, [onto("p", settings=[f"density_map = {g('density')}"])]),
        (
            "shading rate of a subpass",
            "rates",
            READS_RATE,
            [
                render_pass(
                    [held("p"), held("rates", LOAD)], [f"color = {g('p')}, shading_rate = {g('rates')}"]
                )
            ],
        ),
        (
            "density map of an object",
            "density",
            READS_DENSITY,
            [
                render_pass(
                    [held("p"), held("density", LOAD, 'store = "DONT_CARE"')],
                    [f"color = {g('p')}"],
                    more=f"density_map = {g('density')}",
                )
            ],
        ),
    )
]
