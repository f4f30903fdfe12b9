"""Wording that every part of the lab needs."""


def plural(count: int, noun: str) -> str:
    """Such as "1 step" or "2,000 steps"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
