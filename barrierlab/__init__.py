"""A desktop lab for Vulkan synchronization."""

__version__ = "0.1.0"
