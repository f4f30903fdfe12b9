"""Each scenario builds a path from one choice: the wrong one gives the hazards, and the right one none."""

from typing import NamedTuple

from tests.analysis.scenes import (
    barrier,
    call,
    copy,
    dependency,
    dispatch,
    entry,
    fill,
    layouts,
    render_pass,
    rendering,
    scene,
    step,
    submit,
)


class Scenario(NamedTuple):
    wrong: object
    right: object
    hazards: list


SCENARIOS = {}
TWO_FRAMES = "frames_in_flight = 2"
DRAW, NEXT, HOST_WAIT = step("draw"), step("next_subpass"), step("host_wait")
HOST_READ, HOST_WRITE = step("host_read", 'src = "a"'), step("host_write", 'dst = "a"')
ATTACHED, READ_ONLY = "COLOR_ATTACHMENT_OPTIMAL", "SHADER_READ_ONLY_OPTIMAL"
VERTEX_READS = step("draw", 'vertex = { storage_read = ["a"] }')
FRAGMENT_READS = step("draw", 'fragment = { storage_read = ["a"] }')
SAMPLES = step("draw", 'fragment = { sampled = ["color"] }')
ON_COLOR, ON_SECOND = 'color = ["color"]', 'color = ["second"]'


def scenario(wrong, right, *hazards):
    def add(build):
        SCENARIOS[build.__name__] = Scenario(build(wrong), build(right), sorted(hazards))

    return add


@scenario("CS/SW > VS/SR", "CS/SW > FS/SR", "RAW a 1>4")
def access_scopes_do_not_extend_to_later_stages(masks):
    return scene(dispatch(writes="a"), barrier(masks), rendering(ON_COLOR, FRAGMENT_READS))


@scenario("DRAW_INDIRECT > CLEAR", "FS > CLEAR", "WAR a 2>5")
def execution_scopes_extend_to_earlier_stages(masks):
    return scene(rendering(ON_COLOR, VERTEX_READS), barrier(masks), fill("a"))


@scenario(("FS", "VS"), ("VS", "FS"), "RAW a 1>4")
def a_chain_needs_scopes_that_meet(stages):
    chain = barrier(f"CLEAR/TW > {stages[0]}"), barrier(f"{stages[1]} > COPY/TR")
    return scene(fill("a"), *chain, copy("a", "b"))


@scenario("CLEAR > CS", "CLEAR/TW > CS", "RAW a 1>4")
def ordering_first_and_naming_other_writes_later_is_too_late(masks):
    return scene(fill("a"), barrier(masks), barrier("CS/SW > COPY/TR"), copy("a", "b"))


@scenario("", barrier("CLEAR/TW > COPY/TR"), "RAW a 1>2", "WAW a 1>4")
def no_hazard_hides_behind_an_earlier_one(between):
    return scene(fill("a"), between, copy("a", "b"), barrier("COPY > CLEAR"), fill("a"))


@scenario("", barrier("CS > CLEAR"), "WAR a 1>3", "WAR a 2>3")
def a_write_is_held_against_every_reader(between):
    return scene(dispatch("a", "b"), dispatch("a", "c"), between, fill("a"))


@scenario("CS/SW > CS/SR", "CS/SW > CS/SR|SW", "WAW a 1>3")
def a_step_that_reads_and_writes_needs_both_accesses(masks):
    return scene(dispatch(writes="a"), barrier(masks), step("dispatch", 'storage = ["a"]'))


@scenario(192, 128, "RAW a 1>3")
def two_ranges_together_protect_one_write(offset):
    ranges = '{ name = "a", size = 128 }', f'{{ name = "a", offset = {offset} }}'
    halves = (entry("CLEAR/TW > COPY/TR", f"resource = {part}") for part in ranges)
    return scene(fill("a"), call(*halves), copy("a", "b"))


@scenario(0, 1, "RAW tex 1>3")
def a_barrier_protects_only_its_layer(layer):
    part = '{ name = "tex", mip = 0, layer = 1, layout = "GENERAL" }'
    return scene(
        step("clear_image", f"dst = {part}"),
        barrier("CLEAR/TW > CS/SAMPLED", f'resource = {{ name = "tex", layer = {layer} }}'),
        step("dispatch", 'sampled = [{ name = "tex", layout = "GENERAL" }]'),
    )


@scenario(("NONE", "NONE"), ("COPY", "COPY"), "WAW plain 1>3")
def two_transitions_order_nothing_else(stages):
    return scene(
        dispatch(writes="plain"),
        barrier(f"CS/SW > {stages[0]}", *layouts("plain", "GENERAL", "TRANSFER_SRC_OPTIMAL")),
        barrier(f"{stages[1]} > CS/SR", *layouts("plain", "TRANSFER_SRC_OPTIMAL", "GENERAL")),
        dispatch("plain", "b"),
    )


@scenario(1, 0, "WAR plain 2>3")
def an_events_transition_may_run_at_its_set(read_at):
    transition = entry("CS > CS/SW", *layouts("plain", "UNDEFINED", "GENERAL"))
    steps = [
        step("set_event", 'event = "e"', f"barriers = [{transition}]"),
        step("wait_event", 'event = "e"'),
    ]
    steps.insert(read_at, dispatch("plain", "b"))
    return scene(*steps, dispatch(writes="plain"))


@scenario("sync2", "legacy", "RAW a 1>3")
def a_legacy_call_shares_its_stage_masks(api):
    entries = entry("COPY/TW > CS/SR"), entry("CLEAR > COPY/TR")
    return scene(fill("a"), call(*entries), dispatch("a", "b"), head=f'api = "{api}"')


@scenario(barrier("ALL/MEMORY_WRITE > ALL/MEMORY_READ"), None, "RAW a 1>4")
def no_barrier_reaches_another_queue(between):
    signal, wait = (("line", "CLEAR", 1), ("line", "COPY", 1)) if between is None else (None, None)
    return scene(fill("a"), submit(signal=signal), between, copy("a", "b"), submit("other", wait))


@scenario("COPY", "CLEAR", "RAW a 1>3")
def a_signal_covers_only_its_stages(stage):
    return scene(fill("a"), submit(signal=("once", stage)), copy("a", "b"), submit("other", ("once", "COPY")))


@scenario("CS", "COPY", "RAW a 3>1")
def a_timeline_wait_may_come_before_its_signal(stage):
    return scene(
        copy("a", "b"), submit("other", ("line", stage, 1)), fill("a"), submit(signal=("line", "ALL", 1))
    )


@scenario(-1, 0, "WAW a 1^>1")
def a_frame_can_wait_for_the_one_before(value):
    return scene(fill("a"), submit(wait=("line", "CLEAR", value), signal=("line", "ALL", 1)), head=TWO_FRAMES)


@scenario("a", "own", "WAR a 2^>1")
def the_host_needs_a_copy_for_each_frame_in_flight(name):
    return scene(step("host_write", f"dst = {name!r}"), dispatch(name), head=TWO_FRAMES)


@scenario("true", "false", "WAW a 1^>1")
def a_frame_that_does_not_repeat_has_no_frame_before(repeat):
    return scene(fill("a"), head=f"{TWO_FRAMES}\nrepeat = {repeat}")


@scenario("", barrier("CLEAR/TW > HOST/HOST_READ"), "RAW own 2^^>1")
def the_host_reads_what_an_earlier_flight_wrote(ending):
    return scene(step("host_read", 'src = "own"'), fill("own"), ending, head=TWO_FRAMES)


@scenario((), (submit(), step("wait_idle")), "RAW a setup>1")
def nothing_waits_for_setup(ending):
    return scene(copy("a", "b"), setup=(fill("a"), *ending))


@scenario("", HOST_WAIT, "WAR a 1>3")
def the_host_overwrites_only_after_a_wait(between):
    return scene(copy("a", "b"), submit(), between, HOST_WRITE)


@scenario("first", "second", "WAR a 2>5")
def a_fence_covers_nothing_after_its_submit(fence):
    first, second = (step("submit", f"fence = {name!r}") for name in ("first", "second"))
    return scene(first, copy("a", "b"), second, step("host_wait", f"fence = {fence!r}"), HOST_WRITE)


@scenario("CLEAR", "ALL", "RAW a 1>5")
def the_signal_that_the_host_waits_for_must_follow_the_host_barrier(stage):
    wait = step("host_wait", 'semaphore = "line"', "value = 1")
    return scene(
        fill("a"), barrier("CLEAR/TW > HOST/HOST_READ"), submit(signal=("line", stage, 1)), wait, HOST_READ
    )


@scenario("CS", "ALL", "WAW b 2>4")
def only_all_commands_orders_an_ownership_transfer(stage):
    owners = 'resource = "b"', 'src_queue = "main"', 'dst_queue = "compute"'
    return scene(
        *(fill("b"), barrier("CLEAR/TW > NONE", *owners), submit(signal=("once", "ALL"))),
        *(barrier("CS > CS/SR", *owners), dispatch("b", "c"), submit("compute", ("once", stage))),
    )


def presenting(first="COLOR > COLOR/CW", last="COLOR/CW > NONE", signal="ALL"):
    return scene(
        step("acquire", 'signal = "acquired"'),
        barrier(first, *layouts("swapchain", "UNDEFINED", ATTACHED)),
        rendering('color = ["swapchain"]', DRAW),
        barrier(last, *layouts("swapchain", ATTACHED, "PRESENT_SRC_KHR")),
        submit(wait=("acquired", "COLOR"), signal=("rendered", signal)),
        step("present", 'wait = ["rendered"]'),
        head=TWO_FRAMES,
    )


@scenario("COLOR/CW > NONE", "COLOR/CW > COLOR", "RAW swapchain 6>8")
def a_narrow_signal_must_chain_with_the_last_transition(masks):
    return presenting(last=masks, signal="COLOR")


@scenario("", barrier("COLOR/CW > COLOR/CW"), "WAW color 3>4")
def passes_do_not_follow_rasterization_order(between):
    return scene(rendering(ON_COLOR, DRAW), between, rendering(ON_COLOR, DRAW, DRAW))


@scenario("EARLY/DW > EARLY/DR", "LATE/DW > EARLY/DR", "RAW depth 3>5")
def load_and_store_ops_stand_for_the_depth_tests(masks):
    return scene(
        rendering('depth = "depth"', step("draw", 'depth = "write"')),
        barrier(masks),
        rendering('depth = { name = "depth", load = "LOAD" }', step("draw", 'depth = "write"')),
    )


@scenario("STORE", "NONE", "WAR both 2>3")
def a_store_op_writes_what_the_pass_only_reads(store):
    target = f'depth = {{ name = "both", layout = "GENERAL", load = "LOAD", store = "{store}" }}'
    sampled = 'fragment = { sampled = [{ name = "both", layout = "GENERAL" }] }'
    return scene(rendering(target, step("draw", 'depth = "test"', sampled)))


@scenario("RESOLVE/TW > CS/SR", "COLOR/CW > CS/SR", "RAW plain 3>5")
def a_resolve_in_a_pass_is_colour_output(masks):
    target = 'color = [{ name = "multi", resolve = { name = "plain", layout = "GENERAL" } }]'
    return scene(rendering(target, DRAW), barrier(masks), dispatch("plain", "b"))


@scenario(True, False, "RAW a 2>3")
def rasterization_order_covers_no_storage(together):
    writes = step("draw", 'fragment = { storage_write = ["a"] }')
    if together:
        return scene(rendering(ON_COLOR, writes, FRAGMENT_READS))
    return scene(rendering(ON_COLOR, writes), barrier("FS/SW > FS/SR"), rendering(ON_SECOND, FRAGMENT_READS))


@scenario(False, True, "RAW a 2>3")
def storage_within_one_of_two_subpasses(apart):
    writes, reads = (
        step("draw", 'fragment = { storage_write = ["a"] }'),
        step("draw", 'fragment.input = "color"'),
    )
    subpasses = '{ color = ["color"] }, ' * (1 + apart) + '{ input = ["color"], color = ["second"] }'
    dependencies = [dependency(0, 1, "FS|COLOR/SW|CW > FS|COLOR/SR|CW")] * apart
    dependencies.append(dependency(0 + apart, 1 + apart, "COLOR/CW > FS|COLOR/INPUT|CW", "by_region = true"))
    draws = writes, *[NEXT] * apart, FRAGMENT_READS, NEXT, reads
    return scene(render_pass('"color", "second"', subpasses, dependencies, *draws))


@scenario([], [dependency(0, "external", "COLOR/CW > FS/SAMPLED")], "RAW color 3>5")
def the_implicit_dependency_protects_no_later_work(dependencies):
    attachment = f'{{ name = "color", final_layout = "{READ_ONLY}" }}'
    return scene(render_pass(attachment, "", dependencies, DRAW), rendering(ON_SECOND, SAMPLES))


@scenario("COLOR > FS", "COLOR > COLOR/CW", "WAW color 1>1")
def an_explicit_dependency_replaces_the_implicit_one(masks):
    return scene(render_pass('"color"', "", [dependency("external", 0, masks)], DRAW))


@scenario(0, 1, "RAW a 1>4")
def an_external_dependency_serves_one_subpass(dst):
    dependencies = [dependency("external", dst, "CLEAR/TW > VS/SR")]
    return scene(fill("a"), render_pass("", "{}, {}", dependencies, NEXT, VERTEX_READS))


@scenario([], [dependency(1, 2, "FS > FS/INPUT", "by_region = true")], "RAW color 3>5")
def subpass_dependencies_chain(onward):
    subpasses = '{ color = ["color"] }, { input = ["color"], color = ["second"] }, { input = ["color"] }'
    attachments = '{ name = "color", store = "NONE" }, "second"'
    dependencies = [dependency(0, 1, "COLOR/CW > FS/INPUT", "by_region = true"), *onward]
    dependencies.append(dependency(1, 2, "FS > COLOR/CW", "by_region = true"))  # for the store op
    reads = step("draw", 'fragment = { input = ["color"] }')
    return scene(render_pass(attachments, subpasses, dependencies, DRAW, NEXT, NEXT, reads))


@scenario("VS", "EARLY|LATE", "RAW depth 2>4", "WAW depth 2>5")
def between_subpasses_depth_is_written_in_both_test_stages(stages):
    dependencies = [dependency(0, 1, f"{stages}/MEMORY_WRITE > EARLY|LATE/DR")]
    draws = step("draw", 'depth = "write"'), NEXT, step("draw", 'depth = "test"')
    attachment = '{ name = "depth", load = "LOAD", initial_layout = "DEPTH_STENCIL_ATTACHMENT_OPTIMAL" }'
    return scene(render_pass(attachment, '{ depth = "depth" }, { depth = "depth" }', dependencies, *draws))


@scenario("true", "false", "RAW color 4>6")
def by_region_does_not_cover_sampling(by_region):
    transition = entry("COLOR|COPY/CW > FS/SAMPLED", *layouts("color", ATTACHED, READ_ONLY))
    steps = rendering(ON_COLOR, DRAW), call(transition, more=[f"by_region = {by_region}"])
    return scene(*steps, rendering(ON_SECOND, SAMPLES), head="repeat = false")


@scenario(False, True, "RAW plain 2>3")
def reading_what_the_subpass_drew_needs_a_barrier_within_it(protected):
    masks, part = "COLOR/CW > FS/INPUT", '{ name = "plain", layout = "GENERAL" }'
    between = [call(entry(masks), more=["by_region = true"])] * protected
    dependencies = [dependency(0, 0, masks, "by_region = true")] * protected
    draws = DRAW, *between, step("draw", 'fragment = { input = ["plain"] }')
    attachment = '{ name = "plain", initial_layout = "GENERAL" }'
    return scene(render_pass(attachment, f"{{ input = [{part}], color = [{part}] }}", dependencies, *draws))


@scenario(False, True, "WAR plain 2>3")
def drawing_over_what_the_subpass_read_needs_a_barrier_within_it(protected):
    masks, part = "FS > COLOR", '{ name = "plain", layout = "GENERAL" }'
    between = [call(entry(masks), more=["by_region = true"])] * protected
    dependencies = [dependency(0, 0, masks, "by_region = true")] * protected
    draws = step("draw", 'fragment = { input = ["plain"] }'), *between, DRAW
    attachment = '{ name = "plain", initial_layout = "GENERAL" }'
    return scene(render_pass(attachment, f"{{ input = [{part}], color = [{part}] }}", dependencies, *draws))


@scenario("COPY > CS", "COPY > CS/SR", "RAW a 1>5")
def visibility_is_not_inherited_from_another_reader(masks):
    first_reader = barrier("CLEAR/TW > COPY/TR"), copy("a", "b")
    return scene(fill("a"), *first_reader, barrier(masks), dispatch("a", "c"))


@scenario(128, 256, "WAW a 1>5")
def a_read_between_two_writes_excuses_only_the_bytes_that_it_saw(size):
    part = step("copy", f'src = {{ name = "a", size = {size} }}', 'dst = "b"')
    return scene(fill("a"), barrier("CLEAR/TW > COPY/TR"), part, barrier("COPY > CS"), dispatch(writes="a"))


@scenario("c", "a", "RAW a 1>5")
def any_barrier_links_a_chain_but_only_its_own_resource_becomes_visible(last):
    links = ("CLEAR/TW > CS", "a"), ("CS > BLIT", "c"), ("BLIT > COPY/TR", last)
    return scene(fill("a"), *(barrier(masks, f"resource = {on!r}") for masks, on in links), copy("a", "b"))


@scenario("TOP_OF_PIPE > BOTTOM_OF_PIPE", "BOTTOM_OF_PIPE > TOP_OF_PIPE", "WAR a 1>3")
def bottom_to_top_orders_everything_and_top_to_bottom_nothing(masks):
    return scene(copy("a", "b"), barrier(masks), fill("a"))


@scenario("BLIT", "CS", "RAW a 1>4")
def a_submit_with_no_commands_passes_a_chain_on(stage):
    first, last = submit(signal=("line", "CLEAR", 1)), submit(wait=("once", "COPY"))
    relay = submit(wait=("line", "CS", 1), signal=("once", stage))
    return scene(fill("a"), first, relay, copy("a", "b"), last)


@scenario("CS > COPY", "CS > COPY/TR", "RAW a 1>4")
def a_barrier_that_extends_a_wait_must_name_the_access(masks):
    first, last = submit(signal=("once", "ALL")), submit(wait=("once", "CS"))
    return scene(fill("a"), first, barrier(masks), copy("a", "b"), last)


@scenario(False, True, "RAW a 2>5")
def a_host_wait_covers_only_what_was_submitted_before_it(submitted):
    halves = (submit(), HOST_WAIT) if submitted else (HOST_WAIT, submit())
    return scene(submit(), fill("a"), *halves, copy("a", "b"))


@scenario(True, False, "WAR a 1>3")
def the_host_may_write_what_is_recorded_until_it_is_submitted(submitted):
    return scene(copy("a", "b"), *((submit(), HOST_WRITE) if submitted else (HOST_WRITE, submit())))


@scenario(0, 2, "RAW color 3>6")
def parallel_subpasses_read_one_attachment(second_reader):
    reads, masks = step("draw", 'fragment.input = "color"'), "COLOR/CW > FS/INPUT"
    attachment = f'{{ name = "color", store = "NONE", final_layout = "{READ_ONLY}" }}'
    dependencies = [dependency(0, 1, masks), *[dependency(0, 2, masks)] * bool(second_reader)]
    subpasses = '{ color = ["color"] }, { input = ["color"] }, { input = ["color"] }'
    return scene(render_pass(attachment, subpasses, dependencies, DRAW, NEXT, reads, NEXT, reads))


@scenario("NONE", "FS", "RAW color 2>5", "WAW color 4>6")
def an_automatic_transition_links_no_dependencies(joint):
    attachment = f'{{ name = "color", store = "NONE", final_layout = "{READ_ONLY}" }}'
    dependencies = [dependency(0, 1, f"COLOR/CW > {joint}"), dependency(1, 2, f"{joint} > FS/INPUT")]
    subpasses, reads = (
        '{ color = ["color"] }, {}, { input = ["color"] }',
        step("draw", 'fragment.input = "color"'),
    )
    return scene(render_pass(attachment, subpasses, dependencies, DRAW, NEXT, NEXT, reads))


@scenario("COLOR", "ALL", "RAW plain 5>7", "WAW plain 1>5")
def only_all_commands_orders_the_transition_of_an_unused_attachment(stage):
    unused = f'{{ name = "plain", load = "LOAD", initial_layout = "GENERAL", final_layout = "{READ_ONLY}" }}'
    drawn = render_pass(f'"color", {unused}', '{ color = ["color"] }', [], DRAW)
    before, after = barrier(f"CS/SW > {stage}"), barrier(f"{stage} > CS/SAMPLED")
    sampling = step("dispatch", 'sampled = ["plain"]')
    return scene(dispatch(writes="plain"), before, drawn, after, sampling, head="repeat = false")


@scenario("sync2", "legacy", "WAR b 1>3")
def a_legacy_release_still_orders_its_stages(api):
    release = barrier("CS > CS", 'resource = "a"', 'src_queue = "main"', 'dst_queue = "compute"')
    return scene(dispatch(reads="b"), release, dispatch(writes="b"), head=f'api = "{api}"\nrepeat = false')


@scenario("depth = 'write'", "depth = 'test'", "WAR depth 2>4")
def a_store_op_follows_the_reads_of_every_subpass(second):
    attachment = '{ name = "depth", load = "LOAD", initial_layout = "DEPTH_STENCIL_ATTACHMENT_OPTIMAL" }'
    draws = step("draw", 'depth = "test"'), NEXT, step("draw", second)
    return scene(render_pass(attachment, '{ depth = "depth" }, { depth = "depth" }', [], *draws))


@scenario("NONE", "FS", "WAR color 4>7")
def a_reader_reaches_the_next_writer_only_by_a_chain(joint):
    reads, written = step("draw", 'fragment.input = "color"'), "COLOR/CW > FS/INPUT"
    subpasses = '{ color = ["color"] }, { input = ["color"] }, { input = ["color"] }, { color = ["color"] }'
    dependencies = [dependency(0, 1, written), dependency(0, 2, written), dependency(1, 2, f"FS > {joint}")]
    dependencies.append(dependency(2, 3, "FS > COLOR/CW"))
    return scene(render_pass('"color"', subpasses, dependencies, DRAW, NEXT, reads, NEXT, reads, NEXT, DRAW))
