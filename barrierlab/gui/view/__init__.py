"""The Vulkan view."""
