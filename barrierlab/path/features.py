"""The device features and extensions that a path needs: those that it states, and those that it implies."""

from barrierlab.path.model import Path


def features(path: Path) -> frozenset[str]:
    """Each as the member of its `VkPhysicalDevice...Features`, or else as the name of its extension."""
    return frozenset(path.features).union(*(step.features(path) for step in path.all_steps))
