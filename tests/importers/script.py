"""Writes captures in the current schema, call by call, for what the installed tool or driver cannot give."""

import itertools
import json

GRAPHICS, COMPUTE, TRANSFER = 10, 11, 12
IGNORED = 0xFFFFFFFF


def stage(*names):
    return "|".join(f"VK_PIPELINE_STAGE_2_{name}_BIT" for name in names) or "0x0"


def access(*names):
    return "|".join(f"VK_ACCESS_2_{name}_BIT" for name in names) or "0x0"


def layout(name):
    return f"VK_IMAGE_LAYOUT_{name}"


def masks(src="", src_access="", dst="", dst_access=""):
    return {
        "srcStageMask": stage(*src.split()),
        "srcAccessMask": access(*src_access.split()),
        "dstStageMask": stage(*dst.split()),
        "dstAccessMask": access(*dst_access.split()),
    }


FULL = masks("ALL_COMMANDS", "MEMORY_WRITE", "ALL_COMMANDS", "MEMORY_READ MEMORY_WRITE")


def subresources(mip=0, mips=IGNORED, aspect="COLOR"):
    counts = {"baseMipLevel": mip, "levelCount": mips, "baseArrayLayer": 0, "layerCount": IGNORED}
    return {"aspectMask": f"VK_IMAGE_ASPECT_{aspect}_BIT", **counts}


def extent(width, height=None):
    return {"width": width, "height": height or width, "depth": 1}


class Script:
    """A device with a graphics, a compute and a transfer queue."""

    def __init__(self):
        self.records = [{"header": {"source-path": "made-up.gfxr", "gfxrecon-version": "1.0.5"}}]
        self._handles = itertools.count(100)
        self._open, self.named = None, {}
        families = [{"queueFlags": flags} for flags in ("0x00000007", "0x00000006", "VK_QUEUE_TRANSFER_BIT")]
        self.call("GetPhysicalDeviceQueueFamilyProperties", physicalDevice=2, pQueueFamilyProperties=families)
        self.call("CreateDevice", physicalDevice=2, pCreateInfo={})
        for family, queue in enumerate((GRAPHICS, COMPUTE, TRANSFER)):
            self.call("GetDeviceQueue", queueFamilyIndex=family, pQueue=queue)

    @property
    def text(self):
        return "".join(json.dumps(record) + "\n" for record in self.records)

    def call(self, name, result="VK_SUCCESS", **args):
        self.records.append(
            {"index": len(self.records), "function": {"name": f"vk{name}", "return": result, "args": args}}
        )

    def new(self, kind, name=None, out=None, **info):
        handle = next(self._handles)
        self.call(f"Create{kind}", pCreateInfo=info, **{out or f"p{kind}": handle})
        if name:
            self.named[name] = handle
            self.call("SetDebugUtilsObjectNameEXT", pNameInfo={"objectHandle": handle, "pObjectName": name})
        return handle

    def buffer(self, name, size=1024):
        return self.new("Buffer", name, size=size)

    def image(self, name, side=16, format="R8G8B8A8_UNORM", mips=1):
        return self.new(
            "Image", name, format=f"VK_FORMAT_{format}", extent=extent(side), mipLevels=mips, arrayLayers=1
        )

    def view(self, image, aspect="COLOR"):
        return self.new("ImageView", out="pView", image=image, subresourceRange=subresources(aspect=aspect))

    def timeline(self, name, value):
        kind = {
            "sType": "VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO",
            "semaphoreType": "VK_SEMAPHORE_TYPE_TIMELINE",
        }
        return self.new("Semaphore", name, pNext={**kind, "initialValue": value})

    def swapchain(self):
        self.chain = self.new(
            "SwapchainKHR",
            out="pSwapchain",
            imageFormat="VK_FORMAT_B8G8R8A8_SRGB",
            imageExtent=extent(1920, 1080),
        )
        images = [next(self._handles) for _ in range(3)]
        self.call("GetSwapchainImagesKHR", swapchain=self.chain, pSwapchainImages=images)
        return images

    def acquire(self, index, semaphore):
        self.call(
            "AcquireNextImageKHR", swapchain=self.chain, semaphore=semaphore, fence=0, pImageIndex=index
        )

    def present(self, index, *waits):
        info = {"pWaitSemaphores": waits, "pSwapchains": [self.chain], "pImageIndices": [index]}
        self.call("QueuePresentKHR", queue=GRAPHICS, pPresentInfo=info)

    def end_frame(self):
        self.records.append({"frame": {"marker_type": "EndMarker", "frame_number": 1}})

    def cmd(self, name, **args):
        if self._open is None:
            self._open = next(self._handles)
            self.call("BeginCommandBuffer", commandBuffer=self._open)
        self.call(f"Cmd{name}", commandBuffer=self._open, **args)

    def end(self):
        handle, self._open = self._open, None
        return handle

    def submit(self, *buffers, queue=GRAPHICS, wait=(), signal=(), fence=0):
        """A wait or a signal is a semaphore, or a semaphore and a value."""

        def infos(uses):
            pairs = (use if isinstance(use, tuple) else (use, 0) for use in uses)
            return [{"semaphore": s, "value": v, "stageMask": stage("ALL_COMMANDS")} for s, v in pairs]

        buffers = [{"commandBuffer": handle} for handle in buffers or filter(None, [self.end()])]
        batch = {
            "pWaitSemaphoreInfos": infos(wait),
            "pCommandBufferInfos": buffers,
            "pSignalSemaphoreInfos": infos(signal),
        }
        self.call("QueueSubmit2", queue=queue, pSubmits=[batch], fence=fence)

    def fill(self, buffer):
        self.cmd("FillBuffer", dstBuffer=buffer, dstOffset=0, size=2**64 - 1, data=7)

    def copy(self, src, dst):
        info = {
            "srcBuffer": src,
            "dstBuffer": dst,
            "pRegions": [{"srcOffset": 0, "dstOffset": 0, "size": 64}],
        }
        self.cmd("CopyBuffer2KHR", pCopyBufferInfo=info)

    def barrier(self, between=FULL, **on):
        key = (
            "pImageMemoryBarriers" if "image" in on else "pBufferMemoryBarriers" if on else "pMemoryBarriers"
        )
        self.cmd("PipelineBarrier2", pDependencyInfo={"dependencyFlags": "0x00000000", key: [between | on]})

    def transition(self, image, old, new, between=FULL, **part):
        self.barrier(
            between,
            image=image,
            oldLayout=layout(old),
            newLayout=layout(new),
            subresourceRange=subresources(**part),
        )

    def clear(self, image, **part):
        self.cmd(
            "ClearColorImage",
            image=image,
            imageLayout=layout("TRANSFER_DST_OPTIMAL"),
            pRanges=[subresources(**part)],
        )

    def upload(self, buffer, image, *regions):
        """A region is a buffer offset, a mip, an x and a side."""
        regions = [
            {
                "bufferOffset": offset,
                "bufferRowLength": 0,
                "bufferImageHeight": 0,
                "imageSubresource": {
                    "aspectMask": "0x1",
                    "mipLevel": mip,
                    "baseArrayLayer": 0,
                    "layerCount": 1,
                },
                "imageOffset": {"x": x, "y": 0, "z": 0},
                "imageExtent": extent(side),
            }
            for offset, mip, x, side in regions
        ]
        self.cmd(
            "CopyBufferToImage",
            srcBuffer=buffer,
            dstImage=image,
            dstImageLayout=layout("TRANSFER_DST_OPTIMAL"),
            pRegions=regions,
        )

    def compute(self, *types, code="[Binary data]", count=1):
        return self.pipeline("Compute", {"COMPUTE": code}, *types, count=count)

    def pipeline(self, kind, shaders, *types, count=1):
        """Binds a pipeline and one set, with a binding of each type. Returns the set."""
        bindings = [
            {
                "binding": n,
                "descriptorType": f"VK_DESCRIPTOR_TYPE_{type}",
                "descriptorCount": count,
                "stageFlags": "VK_SHADER_STAGE_ALL",
            }
            for n, type in enumerate(types)
        ]
        self.set_layout = self.new("DescriptorSetLayout", out="pSetLayout", pBindings=bindings)
        self.layout = self.new("PipelineLayout", pSetLayouts=[self.set_layout])
        stages = [
            {
                "stage": f"VK_SHADER_STAGE_{name}_BIT",
                "module": self.new("ShaderModule", pCode=code),
                "pName": "main",
            }
            for name, code in shaders.items()
        ]
        info = {"stage": stages[0]} if kind == "Compute" else {"pStages": stages}
        pipeline, found = next(self._handles), next(self._handles)
        self.call(
            f"Create{kind}Pipelines", pCreateInfos=[info | {"layout": self.layout}], pPipelines=[pipeline]
        )
        self.call(
            "AllocateDescriptorSets",
            pAllocateInfo={"pSetLayouts": [self.set_layout]},
            pDescriptorSets=[found],
        )
        point = f"VK_PIPELINE_BIND_POINT_{kind.replace('yT', 'y_T').upper()}"
        self.cmd("BindPipeline", pipelineBindPoint=point, pipeline=pipeline)
        self.cmd("BindDescriptorSets", pipelineBindPoint=point, firstSet=0, pDescriptorSets=[found])
        return found

    def write(self, descriptors, *buffers, type="STORAGE_BUFFER", **others):
        infos = [{"buffer": buffer, "offset": 0, "range": 2**64 - 1} for buffer in buffers]
        write = {"dstSet": descriptors, "dstBinding": 0, "dstArrayElement": 0, "pBufferInfo": infos, **others}
        self.call(
            "UpdateDescriptorSets",
            pDescriptorWrites=[{**write, "descriptorType": f"VK_DESCRIPTOR_TYPE_{type}"}],
        )
