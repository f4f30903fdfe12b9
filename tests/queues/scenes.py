"""Paths on host signals, events, swapchains and queue families. `«wrong¦right»` gives each its twin."""

from tests.validity import twins
from tests.validity.twins import Twins, barrier, general, submit, transition

DECLARED = (
    twins.DECLARED.replace(
        "[semaphores]\n",
        """
kept = { extent = [8, 8], format = "B8G8R8A8_UNORM", swapchain = "window", layout = "PRESENT_SRC_KHR" }
new = { extent = [8, 8], format = "B8G8R8A8_UNORM", swapchain = "window" }
other = { extent = [8, 8], format = "B8G8R8A8_UNORM", swapchain = "second window" }
volume = { extent = [8, 8, 4], mips = 2, layout = "GENERAL" }
[semaphores]
acquired2 = {}
rendered2 = { per = "image" }
""",
    )
    + 'compute2 = { family = "compute", family_index = 1 }\nvideo = { family = "video_decode" }\n'
)


class Scene(Twins):
    """`rule` is that of the wrong path's only fault."""

    def path(self, wrong):
        return super().path(wrong, DECLARED)


FILL, COPY = 'fill_buffer dst = "a"', 'copy src = "a", dst = "b"'
WRITTEN, READ = "CLEAR/TRANSFER_WRITE", "COPY/TRANSFER_READ"
HOST = "HOST/HOST_WRITE"
UPLOAD = 'copy src = "mapped", dst = "b"'
LEGACY, ONCE, TWO = 'api = "legacy"', "repeat = false", "frames_in_flight = 2"
M9 = 'features = ["maintenance9"]'


def event(op, name, src, dst="NONE/NONE", more=""):
    return barrier(src, dst, op=f'{op}_event event = "{name}", {more}')


def signal(value):
    return f'host_signal semaphore = "t", value = {value}'


def wait(value):
    return f'host_wait semaphore = "t", value = {value}'


def transfer(name, src, dst, *sides, flag="", layouts=""):
    more = f'resource = "{name}", src_queue = "{src}", dst_queue = "{dst}"{layouts}'
    return barrier(*sides, more=more, op=f"barrier {flag}")


def cleared(name, old="UNDEFINED"):
    return "; ".join(
        [
            transition(name, old, "GENERAL", "CLEAR/NONE", WRITTEN),
            f"clear_image dst = {general(name)}",
            transition(name, "GENERAL", "PRESENT_SRC_KHR", WRITTEN, "CLEAR/NONE"),
        ]
    )


def uses(field, stage, *names):
    listed = ", ".join(f'{{ semaphore = "{name}", stage = "{stage}" }}' for name in names)
    return f"{field} = [{listed}]"


def read_and_presented(name):
    return f"""acquire image = "{name}", signal = "acquired";
        {transition(name, "«UNDEFINED¦PRESENT_SRC_KHR»", "GENERAL", "COPY/NONE", READ)};
        copy src = {general(name)}, dst = "a";
        {transition(name, "GENERAL", "PRESENT_SRC_KHR", "COPY/NONE", "COPY/NONE")};
        {submit(wait="acquired", signal="rendered")}; present image = "{name}", wait = "rendered" """


_BOTH = f"""acquire image = "new", signal = "acquired"; acquire image = "SECOND", signal = "acquired2";
    {cleared("new")}; {cleared("SECOND")};"""

HAZARDS = [
    Scene(
        "raw",  # a host signal orders the write, but does not show it
        f"""«¦{barrier("HOST|COPY/HOST_WRITE", READ)}»; {UPLOAD}; {submit(wait="t=1")};
        host_write dst = "mapped"; {signal(1)}""",
    ),
    Scene(
        "raw",  # the barrier is for another buffer
        f"""{barrier(HOST, READ, more='resource = "«a¦mapped»"')}; {UPLOAD}; {submit(wait="t=1")};
        host_write dst = "mapped"; {signal(1)}""",
    ),
    Scene(
        "raw",  # the host passes one queue's work on to another
        f"""fill_buffer dst = "shared"; {submit(signal="t=1")};
        copy src = "shared", dst = "b"; {submit("compute", wait="t=«0¦2»")}; {wait(1)}; {signal(2)}""",
    ),
    Scene(
        "war",
        f"""{UPLOAD}; {event("set", "e", "«COMPUTE_SHADER¦COPY»/NONE")}; submit;
        host_wait event = "e"; host_write dst = "mapped" """,
    ),
    Scene(
        "raw",
        f"""fill_buffer dst = "mapped"; «¦{barrier(WRITTEN, "HOST|CLEAR/HOST_READ")}»;
        {event("set", "e", WRITTEN)}; submit; host_wait event = "e"; host_read src = "mapped" """,
    ),
    Scene(
        "waw",  # a legacy set has no access scope
        f"""fill_buffer dst = "mapped"; {event("set", "e", WRITTEN)}; submit;
        host_wait event = "e"; host_write dst = "mapped" """,
        f"«{LEGACY}¦»",
    ),
    Scene(
        "war",  # a wait for all the submits would never end
        f"""{UPLOAD}; submit«¦ fence = "done"»; {submit(wait="t=1")};
        «¦host_wait fence = "done"»; host_write dst = "mapped"; {signal(1)}""",
    ),
    Scene(
        "raw",
        f"""{FILL}; {event("set", "e", "CLEAR/NONE")};
        {event("wait", "e", "CLEAR/«NONE¦TRANSFER_WRITE»", READ)}; {COPY}""",
        LEGACY,
    ),
    Scene(
        "raw",
        f"""{FILL}; {event("set", "e", "CLEAR/NONE", more="asymmetric = true,")};
        {event("wait", "e", "CLEAR/«NONE¦TRANSFER_WRITE»", READ)}; {COPY}""",
    ),
    Scene(
        "raw",
        f"""{FILL}; {event("set", "e", WRITTEN, "«BLIT¦COPY»/TRANSFER_READ", "asymmetric = true,")};
        wait_event event = "e"; {COPY}""",
    ),
    Scene(
        "raw",  # each event reaches only as far as the stages of its own set
        f"""«¦{FILL}»; {event("set", "e", "CLEAR/NONE")}; «{FILL}¦»;
        {event("set", "f", "COMPUTE_SHADER/NONE")};
        {event("wait", "e", "CLEAR|COMPUTE_SHADER/TRANSFER_WRITE", READ, 'also = "f",')}; {COPY}""",
        LEGACY,
    ),
    Scene(
        "raw",
        f"""{event("set", "e", "COMPUTE_SHADER/NONE", READ)}; {FILL}; {event("set", "f", WRITTEN, READ)};
        wait_event event = "e"«¦, also = "f"»; {COPY}""",
    ),
    Scene(
        "war",
        f"""acquire image = "new", fence = "ready"; {cleared("new")}; «¦host_wait fence = "ready"»;
        {submit(signal="rendered")}; present image = "new", wait = "rendered" """,
        ONCE,
    ),
    Scene(
        "war",
        f"""{_BOTH.replace("SECOND", "kept")}
        submit {uses("wait", "CLEAR", "acquired")[:-1]}«¦, {uses("wait", "CLEAR", "acquired2")[8:-1]}»],
            {uses("signal", "ALL_COMMANDS", "rendered", "rendered2")};
        «submit {uses("wait", "CLEAR", "acquired2")}¦»;
        present image = "kept", wait = "rendered2"; present image = "new", wait = "rendered" """.replace(
            ",\n", ","
        ),
        ONCE,
    ),
    Scene(
        "waw",  # without the flag, only ALL_COMMANDS waits for a release
        f"""{FILL}; {transfer("a", "main", "compute", WRITTEN, "CLEAR/NONE", flag="«¦all_stages = true,»")};
        submit {uses("signal", "CLEAR", "s")};
        {transfer("a", "main", "compute", "COPY/NONE", READ, flag="all_stages = true,")}; {COPY};
        submit queue = "compute", {uses("wait", "COPY", "s")}""",
        ONCE,
    ),
    Scene("waw", f"{FILL}; {transfer('a', 'main', 'external', '«COPY¦CLEAR»/TRANSFER_WRITE', 'NONE/NONE')}"),
    Scene(
        "raw",
        f"{transfer('shared', 'foreign', 'main', 'NONE/NONE', '«BLIT¦COPY»/TRANSFER_READ')};"
        'copy src = "shared", dst = "b"',
    ),
]

_ACROSS = f"{FILL}; {submit('FIRST', signal='s')}; {COPY}; {submit('compute', wait='s')}"
UNDEFINED = [
    Scene("discarded-by-transition", read_and_presented("kept")),
    Scene("no-ownership-transfer", _ACROSS.replace("FIRST", "main"), f"«¦{M9}»"),
    Scene("no-ownership-transfer", _ACROSS.replace("FIRST", "«compute2¦compute»")),
    Scene(
        "discarded-by-transition",
        transfer(
            "p", "external", "main", "NONE/NONE", READ,
            layouts=', old_layout = "«UNDEFINED¦GENERAL»", new_layout = "GENERAL"',
        ) + f'; copy src = {general("p")}, dst = "a"',
    ),
]  # fmt: skip

# The layer names the same rule.
RUNNING = [
    Scene(
        "vkCmdWaitEvents2-pEvents-10788",
        f"{event('set', 'e', WRITTEN, READ)}; {event('wait', 'e', WRITTEN, '«BLIT¦COPY»/TRANSFER_READ')}",
    ),
    Scene(
        "vkCmdWaitEvents2-pEvents-10790",
        f"""{event("set", "e", "«BLIT¦CLEAR»/NONE", more="asymmetric = true,")};
        {event("wait", "e", WRITTEN, READ)}""",
    ),
    Scene(
        "vkCmdWaitEvents-srcStageMask-01158",
        f"{event('set', 'e', '«COMPUTE_SHADER¦CLEAR»/NONE')}; {event('wait', 'e', WRITTEN, READ)}",
        LEGACY,
    ),
]

_HOST_SET = f"""host_write dst = "mapped"; SET; {event("wait", "e", HOST, READ)}; {UPLOAD}; submit"""
_SET = 'host_set_event event = "e"'
_SLICES = 'resource = {{ name = "volume", {} }}, old_layout = "UNDEFINED", new_layout = "GENERAL"'
BLOCKING = [
    Scene("VkSemaphoreSignalInfo-semaphore-03257", 'host_signal semaphore = "«s¦t»"'),
    Scene("VkSemaphoreSignalInfo-value-03258", f"{signal(2)}; {signal('«1¦3»')}"),
    Scene("VkSemaphoreSignalInfo-value-03259", f"{submit(signal='t=1')}; «¦{wait(1)}»; {signal(2)}"),
    Scene(
        "VkSemaphoreSignalInfo-value-03259", f"{signal(1)}; {submit(wait='t=1', signal='t=2')}", f"«{TWO}¦»"
    ),
    Scene("endless-wait", f"{submit(wait='t=1')}; «host_wait; {signal(1)}¦{signal(1)}; host_wait»"),
    Scene("vkCmdWaitEvents2-pEvents-03840", _HOST_SET.replace("SET;", f"«¦{_SET}»;") + f"; «{_SET}¦»"),
    Scene(
        "vkSetEvent-event-09543",
        f"""«¦{_SET}»; {event("wait", "e", HOST, READ)}; {submit(wait="t=1")}; «{_SET}¦»; {signal(1)}""",
    ),
    Scene(
        "vkResetEvent-event-03822",
        _HOST_SET.replace("SET;", f"{_SET};") + '; «¦host_wait»; host_reset_event event = "e"',
    ),
    Scene("event-not-set", f"""{event("set", "e", WRITTEN)}; «¦submit»; host_wait event = "e" """),
    Scene(
        "VkPresentInfoKHR-pSwapchain-09231",
        _BOTH.replace("SECOND", "«kept¦other»")
        + f"submit {uses('wait', 'CLEAR', 'acquired', 'acquired2')}, "
        + f"""{uses("signal", "ALL_COMMANDS", "rendered")};
        present image = "new", also = "«kept¦other»", wait = "rendered" """,
    ),
    Scene(
        "VkImageMemoryBarrier2-subresourceRange-01488",
        barrier(more=_SLICES.format("mip = 0, layer = 1")),
        f"«¦{M9}»",
    ),
    Scene(
        "VkImageMemoryBarrier2-maintenance9-10799", barrier(more=_SLICES.format("«¦mip = 0, »layer = 1")), M9
    ),
    Scene(
        "VkImageMemoryBarrier2-maintenance9-10798", barrier(more=_SLICES.format("mip = «1¦0», layer = 3")), M9
    ),
]

# The layer is silent, or no device at hand has the queue.
ANALYZED = [
    Scene(
        "vkCmdWaitEvents-srcStageMask-01158",
        f"""host_set_event event = "e"; {event("wait", "e", "«COPY¦HOST»/NONE", READ)}""",
        LEGACY,
    ),
    Scene("vkCmdWaitEvents2-pEvents-03839", f"{_SET}; {event('wait', 'e', '«COPY¦HOST»/NONE', READ)}"),
    Scene("vkCmdDispatch-commandBuffer-cmdpool", f"dispatch; {submit('«video¦compute»')}"),
    Scene(
        "vkCmdPipelineBarrier2-srcStageMask-09673",
        f"{barrier('VIDEO_DECODE/VIDEO_DECODE_WRITE', 'NONE/NONE')}; {submit('«compute¦video»')}",
    ),
    Scene(
        "vkCmdPipelineBarrier2-dstStageMask-09676",
        transfer("a", "compute", "main", WRITTEN, "FRAGMENT_SHADER/NONE", flag="«all_stages = true,¦»")
        + f"; {submit('compute')}",
        ONCE,
    ),
]
