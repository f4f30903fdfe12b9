"""Runs a user's program under the lab's own Vulkan layer, and makes a path of what it records."""
