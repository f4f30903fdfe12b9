"""Runs lowered paths on a Vulkan device, in a worker process."""
