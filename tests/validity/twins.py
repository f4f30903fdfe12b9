"""Paths with one fault each. `«wrong¦right»` in a text gives the faulty path and its clean twin."""

import re
from typing import NamedTuple

from barrierlab.path.edits import without_unused
from tests.support import path_of

DECLARED = """
[buffers]
a = { size = 256 }
b = { size = 256 }
big = { size = 131072 }
mapped = { size = 256, host_visible = true }
shared = { size = 256, sharing = "concurrent" }
source_only = { size = 256, usage = "TRANSFER_SRC" }
[images]
p = { extent = [8, 8], layout = "GENERAL" }
q = { extent = [8, 8], layout = "GENERAL" }
small = { extent = [4, 4], layout = "GENERAL" }
fresh = { extent = [8, 8] }
target = { extent = [8, 8], layout = "COLOR_ATTACHMENT_OPTIMAL" }
texture = { extent = [8, 8], layout = "SHADER_READ_ONLY_OPTIMAL" }
mips = { extent = [8, 8], mips = 2, layers = 2, layout = "GENERAL" }
ms = { extent = [8, 8], samples = 4, layout = "GENERAL" }
words = { format = "R32_UINT", extent = [8, 8], layout = "GENERAL" }
bytes = { format = "R8_UNORM", extent = [8, 8], layout = "GENERAL" }
depth = { format = "D32_SFLOAT", extent = [8, 8], layout = "DEPTH_STENCIL_ATTACHMENT_OPTIMAL" }
z = { format = "D32_SFLOAT", extent = [8, 8], layout = "GENERAL" }
ds = { format = "D32_SFLOAT_S8_UINT", extent = [8, 8], layout = "GENERAL" }
sampled_only = { extent = [8, 8], layout = "GENERAL", usage = "SAMPLED" }
[semaphores]
s = {}
acquired = {}
once = { per = "path" }
rendered = { per = "image" }
t = { type = "timeline" }
[queues]
second = {}
compute = { family = "compute" }
transfer = { family = "transfer" }
"""


def build(steps, head="", declared=DECLARED):
    """Steps are separated by semicolons, each an op and then its fields."""
    split = (step.strip().partition(" ") for step in steps.split(";") if step.strip())
    listed = ",\n".join(f'{{ op = "{op}"{", " if rest else ""}{rest} }}' for op, _, rest in split)
    return without_unused(path_of(f"{head}\nsteps = [{listed}]\n{declared}"))


class Twins(NamedTuple):
    rule: str  # a VUID without its prefix, or else words of the finding
    steps: str
    head: str = ""

    def path(self, wrong, declared=DECLARED):
        choice = r"\1" if wrong else r"\2"
        return build(*(re.sub("«(.*?)¦(.*?)»", choice, text) for text in (self.steps, self.head)), declared)


def masks(src="ALL_COMMANDS/MEMORY_WRITE", dst="ALL_COMMANDS/MEMORY_READ|MEMORY_WRITE"):
    sides = {"src": src.partition("/"), "dst": dst.partition("/")}
    return ", ".join(
        f'{s}_stage = "{stage}", {s}_access = "{access}"' for s, (stage, _, access) in sides.items()
    )


def barrier(*sides, more="", op="barrier"):
    return f"{op} barriers = [{{ {masks(*sides)}{', ' if more else ''}{more} }}]"


def transition(name, old, new, *sides):
    resource = name if name.startswith("{") else f'"{name}"'
    return barrier(*sides, more=f'resource = {resource}, old_layout = "{old}", new_layout = "{new}"')


def general(name, more=""):
    return f'{{ name = "{name}", layout = "GENERAL"{", " if more else ""}{more} }}'


def transfer(op, src, dst):
    return f"{op} src = {general(src)}, dst = {general(dst)}"


def handover(name, src, dst, layouts=""):
    return barrier(more=f'resource = {name}, src_queue = "{src}", dst_queue = "{dst}"{layouts}')


def submit(queue="main", wait=None, signal=None):
    def use(field, semaphore):
        name, _, value = semaphore.partition("=")
        return f', {field} = [{{ semaphore = "{name}", stage = "ALL_COMMANDS", value = {value or 0} }}]'

    return (
        f'submit queue = "{queue}"'
        + (use("wait", wait) if wait else "")
        + (use("signal", signal) if signal else "")
    )


def set_event(*sides, more=""):
    return barrier(*sides, op=f'set_event event = "e", {more}')


def render_pass(attachments, more="", body="draw"):
    return (
        f"begin_render_pass attachments = [{attachments}]{', ' if more else ''}{more}; {body}; "
        "end_render_pass"
    )


def rendering(fields='color = "target"', body="draw"):
    return f"begin_rendering {fields}; {body}; end_rendering"


def dependency(src, dst, *sides, more=""):
    return f"dependencies = [{{ src = {src}, dst = {dst}, {masks(*sides)}{more} }}]"


def on_screen(*, acquired="acquired", rendered="rendered", old="UNDEFINED", last="PRESENT_SRC_KHR"):
    return "; ".join(
        [
            f'acquire signal = "{acquired}"',
            transition("swapchain", old, "GENERAL"),
            f"clear_image dst = {general('swapchain')}",
            transition("swapchain", "GENERAL", last),
            submit(wait=acquired, signal=rendered),
            f'present wait = "{rendered}"',
        ]
    )


LEGACY = 'api = "legacy"'
TWO = "frames_in_flight = 2"
FULL = barrier()
WAIT = 'wait_event event = "e"'
DRAWN = "COLOR_ATTACHMENT_OUTPUT/COLOR_ATTACHMENT_WRITE"
INPUT = "FRAGMENT_SHADER/INPUT_ATTACHMENT_READ"
SELF = dependency(0, 0, DRAWN, INPUT, more=", by_region = true")
EXTERNAL = '"external"'
TO_COMPUTE = handover('"a"', "main", "compute")

# These run under the layer, which must name the same rule.
RUNNING = [
    Twins("VkMemoryBarrier2-srcAccessMask-03914", barrier("«CLEAR¦COPY»/TRANSFER_READ")),
    Twins("VkMemoryBarrier2-srcAccessMask-03916", barrier("«ALL_COMMANDS¦HOST»/HOST_READ")),
    Twins("VkMemoryBarrier2-srcAccessMask-03915", barrier("BOTTOM_OF_PIPE/«TRANSFER_WRITE¦MEMORY_WRITE»")),
    Twins(
        "VkBufferMemoryBarrier2-dstAccessMask-03904",
        barrier("", "«COPY¦ALL_GRAPHICS»/UNIFORM_READ", more='resource = "a"'),
    ),
    Twins("vkCmdPipelineBarrier-srcAccessMask-02815", barrier("«VERTEX_SHADER¦CLEAR»/TRANSFER_READ"), LEGACY),
    Twins(
        "vkCmdPipelineBarrier-pImageMemoryBarriers-02820",
        barrier("", "«COPY¦VERTEX_SHADER»/SHADER_READ", more='resource = "p"'),
        LEGACY,
    ),
    Twins(
        "VkImageMemoryBarrier2-oldLayout-01197",
        transition("p", "«TRANSFER_SRC_OPTIMAL¦UNDEFINED»", "GENERAL"),
    ),
    Twins(
        "VkImageMemoryBarrier-oldLayout-01197",
        transition("p", "«GENERAL¦UNDEFINED»", "TRANSFER_SRC_OPTIMAL"),
        LEGACY,
    ),
    Twins("VkImageMemoryBarrier2-newLayout-01198", transition("p", "GENERAL", "«UNDEFINED¦GENERAL»")),
    Twins(
        "VkImageMemoryBarrier2-oldLayout-01208", transition("«z¦p»", "UNDEFINED", "COLOR_ATTACHMENT_OPTIMAL")
    ),
    Twins(
        "VkImageMemoryBarrier2-oldLayout-01213",
        transition("«sampled_only¦p»", "UNDEFINED", "TRANSFER_DST_OPTIMAL"),
    ),
    Twins(
        "VkImageMemoryBarrier2-aspectMask-08703",
        transition('{ name = "ds"«¦, aspect = "DEPTH"» }', "UNDEFINED", "DEPTH_ATTACHMENT_OPTIMAL"),
    ),
    Twins("vkCmdCopyImage-srcImageLayout-00128", f'copy src = «"p"¦{general("p")}», dst = {general("q")}'),
    Twins(
        "vkCmdCopyImageToBuffer-srcImageLayout-01397",
        f'copy src = «{{ name = "texture", layout = "SHADER_READ_ONLY_OPTIMAL" }}¦{general("p")}», dst = "a"',
    ),
    Twins("vkCmdClearColorImage-imageLayout-00004", f'clear_image dst = «"p"¦{general("p")}»'),
    Twins("vkCmdDispatch-None-09600", 'dispatch sampled = "«p¦texture»", storage_write = "a"'),
    Twins(
        "VkWriteDescriptorSet-descriptorType-04152",
        'dispatch storage_write = «{ name = "texture", layout = "SHADER_READ_ONLY_OPTIMAL" }¦"p"»',
    ),
    Twins("vkCmdBeginRendering-pRenderingInfo-09592", rendering('color = "«p¦target»"')),
    Twins(
        "vkCmdBeginRendering-pRenderingInfo-09588",
        rendering('depth = { name = "«z¦depth»", layout = "ATTACHMENT_OPTIMAL" }'),
    ),
    Twins(
        "VkRenderingAttachmentInfo-imageView-06135",
        rendering('color = «{ name = "texture", layout = "SHADER_READ_ONLY_OPTIMAL" }¦"target"»'),
    ),
    Twins(
        "vkCmdDraw-None-06886",
        transition("depth", "UNDEFINED", "DEPTH_READ_ONLY_OPTIMAL")
        + ";"
        + rendering(
            'depth = { name = "depth", layout = "DEPTH_READ_ONLY_OPTIMAL" }', 'draw depth = "«write¦test»"'
        ),
    ),
    Twins(
        "vkCmdCopyBuffer-pRegions-00117",
        'copy src = { name = "a", size = 128 }, dst = { name = "a", offset = «64¦128» }',
    ),
    Twins("vkCmdFillBuffer-dstBuffer-00029", 'fill_buffer dst = "«source_only¦a»"'),
    Twins("VkWriteDescriptorSet-descriptorType-00331", 'dispatch storage_write = "«source_only¦a»"'),
    Twins("vkCmdPipelineBarrier2-None-09553", f'begin_rendering color = "target"; «{FULL}¦»; end_rendering'),
    Twins(
        "vkCmdPipelineBarrier2-None-07889",
        render_pass('"p"', f"«subpasses = []¦{SELF}»", barrier(DRAWN, INPUT) + ", by_region = true"),
    ),
    Twins(
        "vkCmdPipelineBarrier2-bufferMemoryBarrierCount-01178",
        render_pass(
            '"p"',
            SELF,
            barrier(DRAWN, INPUT, more='«resource = "a"¦old_layout = "UNDEFINED"»') + ", by_region = true",
        ),
    ),
    Twins(
        "vkCmdBeginRenderPass2-initialLayout-03100",
        render_pass(
            '{ name = "p", initial_layout = "«TRANSFER_SRC_OPTIMAL¦GENERAL»", final_layout = "GENERAL" }'
        ),
    ),
    Twins(
        "VkAttachmentDescription2-format-06699",
        render_pass('{ name = "target", load = "LOAD"«¦, initial_layout = "COLOR_ATTACHMENT_OPTIMAL"» }'),
    ),
    Twins(
        "VkAttachmentDescription-finalLayout-00843",
        render_pass('{ name = "p", final_layout = "«UNDEFINED¦GENERAL»" }'),
        LEGACY,
    ),
    Twins(
        "VkSubpassDependency-dstAccessMask-00869",
        render_pass(
            '"p"',
            dependency(EXTERNAL, 0, "COPY", "«VERTEX_SHADER¦COLOR_ATTACHMENT_OUTPUT»/COLOR_ATTACHMENT_WRITE"),
        ),
        LEGACY,
    ),
    Twins(
        "VkRenderPassCreateInfo2-pDependencies-03055",
        render_pass('"p"', dependency(EXTERNAL, 0, "COPY", "«COPY¦ALL_COMMANDS»")),
    ),
    Twins(
        "VkSubpassDependency2-srcSubpass-02245",
        render_pass('"p"', dependency(0, 0, DRAWN, INPUT, more=", by_region = «false¦true»")),
    ),
    Twins(
        "VkSubpassDescription2-loadOp-00846",
        render_pass(
            '"p", { name = "texture", load = "«CLEAR¦LOAD»", initial_layout = "SHADER_READ_ONLY_OPTIMAL" }',
            'subpasses = [{ color = "p", input = "texture" }]',
        ),
    ),
    Twins("vkCmdSetEvent2-srcStageMask-09391", f"{set_event('«HOST¦COPY»')}; {WAIT}"),
    Twins("vkCmdWaitEvents2-pEvents-03837", f'{set_event()}, api = "«legacy¦sync2»"; {WAIT}'),
    Twins("vkQueueSubmit2-semaphore-03868", f"{submit(signal='s')}; «¦{submit(wait='s')}»"),
    Twins("vkQueueSubmit2-semaphore-03868", on_screen(rendered="«s¦rendered»")),
    Twins("vkAcquireNextImageKHR-semaphore-01779", on_screen(acquired="«once¦acquired»"), TWO),
    Twins("vkAcquireNextImageKHR-semaphore-03265", on_screen(acquired="«t¦acquired»")),
    Twins("VkPresentInfoKHR-pImageIndices-01430", on_screen(last="«GENERAL¦PRESENT_SRC_KHR»")),
    Twins("VkImageMemoryBarrier2-oldLayout-01197", on_screen(old="«PRESENT_SRC_KHR¦UNDEFINED»")),
]

# These may run too, but the layer names another rule or none, or it takes several queue families.
UNSEEN = [
    Twins(
        "VkImageMemoryBarrier2-srcStageMask-03855",
        transition("texture", "SHADER_READ_ONLY_OPTIMAL", "GENERAL", "«HOST¦NONE»"),
        "repeat = false",
    ),
    Twins(
        "vkCmdPipelineBarrier2-dependencyFlags-07891",
        render_pass('"p"', SELF, barrier(DRAWN, INPUT) + ", by_region = «false¦true»"),
    ),
    Twins("vkCmdWaitEvents-pEvents-03847", f'{set_event()}; {WAIT}, api = "«legacy¦sync2»"'),
    Twins(
        "vkCmdPipelineBarrier2-dstStageMask-09674",
        barrier("", "«FRAGMENT_SHADER¦COMPUTE_SHADER»") + ";" + submit("compute"),
    ),
    Twins(
        "vkQueueSubmit2-stageMask-03870",
        'submit queue = "transfer", wait = [{ semaphore = "t", value = 0, stage = "«COMPUTE_SHADER¦COPY»" }]',
    ),
    Twins("vkCmdPipelineBarrier2-srcQueueFamilyIndex-10387", f"{TO_COMPUTE}; {submit('«transfer¦main»')}"),
    Twins(
        "vkQueueSubmit2-commandBuffer-03879",
        f"«¦{TO_COMPUTE}»; {submit(signal='s')}; {TO_COMPUTE}; {submit('compute', 's')}",
    ),
    Twins(
        "vkQueueSubmit2-commandBuffer-03879",
        f"{TO_COMPUTE}; {submit(signal='s')};"
        + handover('{ name = "a", size = «128¦256» }', "main", "compute")
        + f"; {submit('compute', 's')}",
    ),
    Twins(
        "VkBufferMemoryBarrier2-srcStageMask-03851",
        barrier("«HOST¦COPY»", more='resource = "a", src_queue = "main", dst_queue = "compute"'),
    ),
    Twins(
        "vkCmdDraw-None-12338",
        rendering(f"color = {general('p')}", f"draw fragment = {{ sampled = {general('«p¦q»')} }}"),
    ),
    Twins(
        "vkCmdDraw-None-06537",
        rendering(f"color = {general('p')}", 'draw fragment = { storage_write = "«p¦q»" }'),
    ),
    Twins(
        "two transitions",
        'barrier barriers = [{ resource = "p", new_layout = "GENERAL" }, '
        '{ resource = "«p¦q»", new_layout = "GENERAL" }]',
    ),
]

BLOCKING = [
    Twins("vkCmdFillBuffer-size-00027", 'fill_buffer dst = { name = "a", offset = 128, size = «256¦128» }'),
    Twins("vkCmdFillBuffer-dstOffset-00024", 'fill_buffer dst = { name = "a", offset = «256¦252» }'),
    Twins("vkCmdFillBuffer-dstOffset-00025", 'fill_buffer dst = { name = "a", offset = «2¦4» }'),
    Twins("vkCmdUpdateBuffer-dataSize-00037", 'update_buffer dst = { name = "big", size = «65540¦65536» }'),
    Twins("vkCmdCopyBuffer-size-00115", 'copy src = { name = "a", size = «512¦256» }, dst = "b"'),
    Twins("vkCmdCopyImageToBuffer-pRegions-00183", f'copy src = {general("mips")}, dst = "«a¦big»"'),
    Twins("needs 256 bytes", f'copy src = {{ name = "big", size = «64¦256» }}, dst = {general("p")}'),
    Twins(
        "vkCmdCopyBufferToImage-dstImage-07975",
        f'copy src = {{ name = "big", offset = «2¦4» }}, dst = {general("p")}',
    ),
    Twins("vkCmdCopyImageToBuffer-srcImage-07973", f'copy src = {general("«ms¦p»")}, dst = "big"'),
    Twins("vkCmdCopyImage-srcImage-01548", transfer("copy", "p", "«bytes¦words»")),
    Twins("vkCmdCopyImage-srcImage-01551", transfer("copy", "p", "«z¦q»")),
    Twins("vkCmdBlitImage-srcImage-00230", transfer("blit", "p", "«words¦bytes»")),
    Twins("vkCmdBlitImage-srcImage-00233", transfer("blit", "«ms¦q»", "p")),
    Twins("vkCmdResolveImage-srcImage-00257", transfer("resolve", "«q¦ms»", "p")),
    Twins("vkCmdResolveImage-srcImage-01386", transfer("resolve", "ms", "«bytes¦p»")),
    Twins("vkCmdClearColorImage-baseMipLevel-01470", f"clear_image dst = {general('mips', 'mip = «2¦1»')}"),
    Twins(
        "VkImageMemoryBarrier2-subresourceRange-01725",
        barrier(more='resource = { name = "mips", layer = 1, layers = «2¦1» }'),
    ),
    Twins(
        "VkImageMemoryBarrier2-image-10749",
        barrier(more='resource = { name = "z", aspect = "«STENCIL¦DEPTH»" }'),
    ),
    Twins("VkDescriptorBufferInfo-range-00342", 'dispatch storage_write = { name = "a", size = «512¦256» }'),
    Twins("VkWriteDescriptorSet-descriptorType-00339", 'dispatch storage_write = "«sampled_only¦p»"'),
    Twins("vkCmdDispatchIndirect-offset-00407", 'dispatch indirect = { name = "a", offset = «248¦244» }'),
    Twins("vkCmdDraw-None-02721", rendering(body='draw vertex_buffer = "a", vertices = «18¦15»')),
    Twins("vkMapMemory-memory-00682", 'host_write dst = "«a¦mapped»"'),
    Twins("vkCmdDraw-renderpass", f"«draw¦{rendering()}»"),
    Twins("vkCmdFillBuffer-renderpass", rendering(body='«fill_buffer dst = "a"¦draw»')),
    Twins("vkEndCommandBuffer-commandBuffer-00060", 'begin_rendering color = "target"; «¦end_rendering»'),
    Twins(
        "vkCmdEndRendering-None-06161", 'begin_render_pass attachments = "p"; «end_rendering¦end_render_pass»'
    ),
    Twins(
        "vkCmdEndRenderPass2-None-03103",
        render_pass('"p"', 'subpasses = [{ color = "p" }, {}]', "«¦next_subpass»"),
    ),
    Twins("vkCmdNextSubpass-None-00909", render_pass('"p"', body="«next_subpass¦»"), LEGACY),
    Twins("VkRenderPassCreateInfo2-dstSubpass-02527", render_pass('"p"', dependency(EXTERNAL, "«1¦0»"))),
    Twins(
        "VkRenderPassCreateInfo2-attachment-03051", render_pass('"p"', 'subpasses = [{ color = "«q¦p»" }]')
    ),
    Twins(
        "vkCmdDraw-pDepthInputAttachmentIndex-09595",
        rendering(body='draw fragment = { «input¦sampled» = "texture" }'),
    ),
    Twins(
        "VkGraphicsPipelineCreateInfo-renderPass-06062",
        rendering(f"color = {general('«words¦p»')}", "draw blend = true"),
    ),
    Twins("VkRenderingInfo-pDepthAttachment-06547", rendering(f"depth = {general('«p¦z»')}")),
    Twins(
        "VkRenderingInfo-multisampledRenderToSingleSampled-06857",
        rendering(f"color = [{general('p')}, {general('«ms¦q»')}]"),
    ),
    Twins(
        "VkRenderingAttachmentInfo-imageView-06861",
        rendering(f"color = {general('«q¦ms»', 'resolve = ' + general('p'))}"),
    ),
    Twins(
        "vkCmdBlitImage-commandBuffer-cmdpool", f"{transfer('blit', 'p', 'q')}; {submit('«compute¦second»')}"
    ),
    Twins("vkCmdDispatch-commandBuffer-cmdpool", f"dispatch; {submit('«transfer¦compute»')}"),
    Twins("vkCmdWaitEvents2-pEvents-03841", f"«¦{set_event()}»; {WAIT}"),
    Twins("vkCmdWaitEvents2-pEvents-03841", f"{set_event()}; {submit()}; {WAIT}; {submit('«second¦main»')}"),
    Twins(
        "vkCmdResetEvent2-event-03832",
        f'{set_event("COPY", "FRAGMENT_SHADER")}; {WAIT}; reset_event event = "e", stage = '
        '"«VERTEX_SHADER¦COLOR_ATTACHMENT_OUTPUT»"',
    ),
    Twins(
        "vkCmdResetEvent2-event-03832",
        f'{set_event("COPY", "COPY")}; {WAIT}; {barrier("«CLEAR¦COPY»", "BLIT")}; reset_event event = "e", '
        'stage = "BLIT"',
    ),
    Twins(
        "may reset it afterwards",
        f'reset_event event = "e", stage = "COPY"; «¦{FULL}»; {set_event("COPY")}; {WAIT}',
    ),
    Twins("vkQueueSubmit2-semaphore-03873", f"«¦{submit(signal='s')}»; {submit(wait='s')}"),
    Twins(
        "vkQueueSubmit-pWaitSemaphores-03238",
        submit(wait="once", signal="once"),
        LEGACY + '\n«¦setup = [{ op = "submit", signal = [{ semaphore = "once" }] }]»',
    ),
    Twins(
        "vkQueueSubmit2-semaphore-03868",
        f"{submit(signal='once')}; {submit('second', 'once')}",
        "frames_in_flight = «2¦1»",
    ),
    Twins("waits forever for t", f"{submit(signal='t=1')}; {submit(wait='t=«2¦1»')}"),
    Twins("waits forever for t", f"{submit(wait='t=1')}; {submit('«main¦second»', signal='t=1')}"),
    Twins("before the host waits", f"{submit(wait='t=1')}; «host_wait¦»; {submit('second', signal='t=1')}"),
    Twins("waits forever for t", f'{submit(signal="t=1")}; host_wait semaphore = "t", value = «2¦1»'),
    Twins("VkSubmitInfo2-semaphore-03882", f"{submit(signal='t=2')}; {submit(signal='t=«2¦3»')}"),
    Twins("VkSubmitInfo2-semaphore-03882", f"{submit(signal='t=1')}; {submit('second', 't=«0¦1»', 't=2')}"),
    Twins("VkSemaphoreWaitInfo-pSemaphores-03256", 'host_wait semaphore = "«s¦t»", value = 0'),
    Twins("the fence f", 'submit fence = "«g¦f»"; host_wait fence = "f"'),
    Twins(
        "vkAcquireNextImageKHR-surface-07783",
        on_screen().replace('present wait = "rendered"', '«¦present wait = "rendered"»'),
    ),
    Twins("no image is acquired", on_screen() + f"; «clear_image dst = {general('swapchain')}¦»"),
    Twins("before an acquire has chosen", on_screen(acquired="«rendered¦acquired»")),
    Twins(
        "vkQueuePresentKHR-pWaitSemaphores-03268",
        on_screen().replace("submit queue", "submit disabled = «true¦false», queue"),
    ),
    Twins("is multisampled", f"clear_image dst = {general('«ms¦p»')}", 'readback = "«ms¦p»"'),
]

READ_P = f'copy src = {general("p")}, dst = "a"'
UNDEFINED = [
    Twins("transition from UNDEFINED", f"{transition('p', '«UNDEFINED¦GENERAL»', 'GENERAL')}; {READ_P}"),
    Twins(
        "of the frame before", f"{READ_P}; {transition('p', 'UNDEFINED', 'GENERAL')}", "repeat = «true¦false»"
    ),
    Twins("`readback` names", barrier(more='resource = "«fresh¦p»"'), 'readback = "«fresh¦p»"'),
    Twins(
        "store op DONT_CARE",
        rendering("color = " + general("p", 'store = "«DONT_CARE¦STORE»"')) + f"; {READ_P}",
    ),
    Twins(
        "store op NONE",
        rendering("color = " + general("p", 'load = "LOAD", store = "NONE"'), "«draw¦»") + f"; {READ_P}",
    ),
    Twins(
        "load op DONT_CARE",
        rendering("color = " + general("p", 'load = "DONT_CARE"'), "draw blend = «true¦false»")
        + f"; {READ_P}",
    ),
    Twins(
        "initial layout UNDEFINED",
        render_pass(
            '"q", { name = "p", final_layout = "GENERAL"«¦, initial_layout = "GENERAL"» }',
            'subpasses = [{ color = "q" }]',
        )
        + f"; {READ_P}",
    ),
    Twins(
        "transition from UNDEFINED",
        f"{transition('p', 'UNDEFINED', 'GENERAL')}; {transfer('«copy¦blit»', 'small', 'p')}; {READ_P}",
    ),
    Twins(
        "transition from UNDEFINED",
        f"{transition('p', 'UNDEFINED', 'GENERAL')}; {transfer('copy', 'small', 'p')}; "
        f"{transfer('copy', 'p', '«q¦small»')}",
    ),
    Twins(
        "presents swapchain",
        on_screen().replace("clear_image dst", "clear_image disabled = «true¦false», dst"),
    ),
    Twins(
        "no ownership transfer",
        f'fill_buffer dst = "«a¦shared»"; {submit(signal="s")}; copy src = "«a¦shared»", dst = "b"; '
        f"{submit('transfer', 's')}",
    ),
    Twins(
        "no ownership transfer",
        f'fill_buffer dst = "a"; {submit(signal="s")}; copy src = "a", dst = "b"; '
        f"{submit('«compute¦second»', 's')}",
    ),
    Twins(
        "nothing acquires it",
        f'fill_buffer dst = "a"; {TO_COMPUTE}; {submit(signal="s")}; «¦{TO_COMPUTE}»; copy src = "a", dst = '
        f'"b"; {submit("compute", "s")}',
    ),
]
