"""The process that owns Vulkan, its messages and its clients."""
