"""Vulkan's stages, accesses, layouts and formats."""
