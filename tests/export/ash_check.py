"""Compiles every ash snippet, with warnings as errors. It needs rustc and ash's source, so CI leaves it out.

python -m tests.export.ash_check FOLDER    # the one that holds ash's Cargo.toml and src/lib.rs
"""

import pathlib
import subprocess
import sys
import tempfile

from tests.export.paths import every_snippet

_RUSTC = ["rustc", "--edition=2021", "--crate-type=lib", "--emit=metadata"]


def main(source):
    snippets = every_snippet("ash")
    library = [
        *_RUSTC,
        "--crate-name=ash",
        "--cfg",
        'feature="std"',
        "--cap-lints=allow",
        source / "src/lib.rs",
    ]
    with tempfile.TemporaryDirectory() as name:
        folder = pathlib.Path(name)
        for number, text in enumerate(snippets.values()):
            (folder / f"s{number}.rs").write_text(text, "utf-8")
        (folder / "all.rs").write_text("".join(f"pub mod s{number};\n" for number in range(len(snippets))))
        subprocess.run(library, cwd=folder, check=True)
        subprocess.run(
            [*_RUSTC, "-Dwarnings", "--extern", "ash=libash.rmeta", "all.rs"], cwd=folder, check=True
        )
    print(f"{len(snippets)} snippets compile without a warning.")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(pathlib.Path(sys.argv[1]).absolute())
