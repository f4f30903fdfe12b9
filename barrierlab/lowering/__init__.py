"""A path lowered to plain-data Vulkan calls."""
