"""The Help window: the keys and the glossary."""
