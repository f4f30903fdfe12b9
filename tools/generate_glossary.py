"""Rewrites docs/glossary.md from the window's glossary, so that the two agree."""

import pathlib
import tomllib

ROOT = pathlib.Path(__file__).parent.parent
SOURCE = ROOT / "barrierlab/gui/panels/help/glossary.toml"
PAGE = ROOT / "docs/glossary.md"
HEADING = """\
# Glossary

<!-- Made by tools/generate_glossary.py. Edit barrierlab/gui/panels/help/glossary.toml instead. -->

The spec's terms and the lab's own. The window has the same list under Help > Glossary (Shift+F1).

| Term | Meaning |
|---|---|
"""


def page() -> str:
    terms = tomllib.loads(SOURCE.read_text(encoding="utf-8"))
    return HEADING + "".join(f"| {term} | {terms[term]} |\n" for term in sorted(terms, key=str.casefold))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
