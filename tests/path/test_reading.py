import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from barrierlab.analysis.check import analyze
from barrierlab.errors import BadInput, LabError
from barrierlab.lowering.program import lower
from barrierlab.path import limits
from barrierlab.path.presets import by_name, open_path
from barrierlab.path.reader import load, parse
from barrierlab.path.writer import dumps
from tests.support import CASES, path_of, plain

OK = by_name()["ok"].file.read_text()
MASK = re.compile(r'\b(\w*(?:stage|access)) = "([A-Z_|]+)"')


def spelt(rewrite):
    return MASK.sub(lambda m: f"{m[1]} = {rewrite(m[1], m[2])}", OK)


def full_name(key, name, version):
    kind = "PIPELINE_STAGE" if "stage" in key else "ACCESS"
    return f'"VK_{kind}{version}_{name}{"" if name == "NONE" else "_BIT"}"'


AS_SAVED = {
    "BOM": "\ufeff" + OK,
    "CRLF": OK.replace("\n", "\r\n"),
    "no final newline": OK.rstrip(),
    "lower-case masks": spelt(lambda _, name: f'"{name.lower()}"'),
    "spaces": spelt(lambda _, name: f'" {name.replace("_", " ")} "'),
    "arrays": spelt(lambda _, name: f'["{name}"]'),
    "full names": spelt(lambda key, name: full_name(key, name, "_2")),
    "legacy names": spelt(lambda key, name: full_name(key, name, "")),
    "full layouts": re.sub(r'_layout = "', '_layout = "VK_IMAGE_LAYOUT_', OK),
    "upper-case keys and ops": OK.replace('op = "copy"', 'OP = "Copy"').replace("[buffers]", "[Buffers]"),
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_a_file_as_people_save_it_reads_the_same(form, tmp_path):
    file = tmp_path / "saved.toml"
    file.write_bytes(AS_SAVED[form].encode())
    assert AS_SAVED[form] != OK
    assert plain(load(file)) == plain(parse(OK))


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        (
            'src_stage = "CLEAR"',
            'src_stage = "CLAER"',
            r"step 4, barriers\[1\].src_stage.*Did you mean CLEAR\?",
        ),
        ('dst = "mid"', 'dst = "midd"', r"step 5, dst.*Did you mean mid\?"),
        ('op = "copy", src = "a"', 'op = "cpy", src = "a"', r"step 5, op.*Did you mean copy\?"),
        ("count = 256", "cuont = 256", r"step 10.*unknown key 'cuont'. Did you mean count\?"),
        ("count = 256", "count = 10000000", r"step 10, count: the limit is 100,000"),
        ('wait = ["rendered"]', 'wait = ["renderd"]', r"step 14.*Did you mean rendered\?"),
        ("a = { size = 256 }", "a = { size = 99999999999 }", r"buffers.a.size: the limit is"),
        ("format = 1", "format = 2", "needs a newer barrierlab"),
        ("[semaphores]", "[semaphores", "not valid TOML"),
    ],
)
def test_a_mistake_gets_its_line_and_cause(old, new, told):
    text = OK.replace(old, new, 1)
    line = text[: text.index(new)].count("\n") + 1
    with pytest.raises(BadInput, match=rf"^frame.toml:{line}: .*{told}"):
        parse(text, "frame.toml")


@pytest.mark.parametrize(
    ("content", "told"),
    [
        (b"", "no `format = 1`"),
        (OK.encode() + b"# \xe9", "not UTF-8"),
        (f"My path:\n```toml\n{OK}\n```\n".encode(), ":2: the path is inside a Markdown code fence"),
        (b"a = " + b"[" * 5000, "nested too deeply"),
    ],
)
def test_what_is_no_path_file_is_refused(content, told, tmp_path):
    (tmp_path / "x.toml").write_bytes(content)
    with pytest.raises(BadInput, match=told):
        load(tmp_path / "x.toml")


def test_a_file_past_the_size_limit_is_not_read_whole(tmp_path):
    with (tmp_path / "huge.toml").open("wb") as file:
        file.truncate(1000 * limits.FILE_BYTES)
    with pytest.raises(BadInput, match="larger than the limit"):
        load(tmp_path / "huge.toml")


def test_too_many_steps_are_refused():
    with pytest.raises(BadInput, match="the limit is 250,000 items"):
        path_of("steps = [" + '{op="submit"},' * (limits.STEPS + 1) + "]")


def test_a_misspelt_preset_gets_a_suggestion():
    with pytest.raises(BadInput, match=r"Did you mean stage_miss\?"):
        open_path("stage_mis")


TEXTS = [file.read_text() for file in (*CASES.values(), *(preset.file for preset in by_name().values()))]
TOKEN = re.compile(r'"[^"\n]*"|\w+|\S')
ODD = [
    "0",
    "-1",
    "3",
    "1.5",
    "true",
    "[]",
    "{}",
    '""',
    '"swapchain"',
    "4294967296",
    "1979-05-27",
    "nan",
    '"\\u0000"',
]


@st.composite
def damaged(draw):
    text = draw(st.sampled_from(TEXTS))
    for _ in range(draw(st.integers(1, 3))):
        start = text.find("steps = [")
        tokens = list(TOKEN.finditer(text, max(0, start)))
        token = draw(st.sampled_from(tokens))
        alike = [
            each[0] for each in tokens if each[0][0].isalnum() == token[0][0].isalnum() and len(each[0]) > 1
        ]
        new = draw(st.sampled_from(alike or ODD) | st.sampled_from(ODD) | st.text(max_size=3))
        text = text[: token.start()] + new + text[token.end() :]
    return text


@settings(max_examples=400)
@given(damaged() | st.text())
def test_any_text_gives_a_path_or_a_clear_error(text):
    try:
        path = parse(text, "frame.toml")
    except BadInput as error:
        assert str(error).startswith("frame.toml")
        return
    assert plain(parse(dumps(path))) == plain(path)
    blocked = any(finding.blocks for finding in analyze(path).findings)
    try:
        lower(path, hashed=True)
    except LabError as error:
        assert blocked or isinstance(error, BadInput)


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (
            "format = 1\ntitle = “Mine”",
            r":2: not valid TOML: Invalid value \(column 9\)\. The line has curly quotes",
        ),
        ("vkCmdPipelineBarrier2(cmd, &info);", "use `barrierlab import`"),
    ],
)
def test_text_that_is_no_toml_is_told_why(text, told):
    with pytest.raises(BadInput, match=told):
        parse(text)
