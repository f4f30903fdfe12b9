"""The smaller Vulkan enumerations that paths name."""

from enum import IntFlag, StrEnum


class Aspect(IntFlag):
    NONE = 0
    COLOR = 0x1
    DEPTH = 0x2
    STENCIL = 0x4
    PLANE_0 = 0x10
    PLANE_1 = 0x20
    PLANE_2 = 0x40


class BufferUsage(IntFlag):
    NONE = 0
    TRANSFER_SRC = 0x1
    TRANSFER_DST = 0x2
    UNIFORM_BUFFER = 0x10
    STORAGE_BUFFER = 0x20
    INDEX_BUFFER = 0x40
    VERTEX_BUFFER = 0x80
    INDIRECT_BUFFER = 0x100


class ImageUsage(IntFlag):
    NONE = 0
    TRANSFER_SRC = 0x1
    TRANSFER_DST = 0x2
    SAMPLED = 0x4
    STORAGE = 0x8
    COLOR_ATTACHMENT = 0x10
    DEPTH_STENCIL_ATTACHMENT = 0x20
    INPUT_ATTACHMENT = 0x80
    FRAGMENT_SHADING_RATE_ATTACHMENT_KHR = 0x100
    FRAGMENT_DENSITY_MAP_EXT = 0x200
    ATTACHMENT_FEEDBACK_LOOP_EXT = 0x80000
    HOST_TRANSFER = 0x400000


class LoadOp(StrEnum):
    LOAD = "LOAD"
    CLEAR = "CLEAR"
    DONT_CARE = "DONT_CARE"
    NONE = "NONE"


class StoreOp(StrEnum):
    STORE = "STORE"
    DONT_CARE = "DONT_CARE"
    NONE = "NONE"
