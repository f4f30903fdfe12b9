# ruff: noqa: E501
"""Each stage, access and layout that a paste names is in a step, or is listed with its line."""

import random
import re

import pytest

from barrierlab.analysis.check import analyze
from barrierlab.analysis.findings import Kind
from barrierlab.errors import BadInput
from barrierlab.importers.source import alternatives, read_barriers
from barrierlab.spec.names import c_names, core
from barrierlab.spec.tables import Access, Layout, Stage

FIELDS = {"srcStageMask": Stage, "dstStageMask": Stage, "srcAccessMask": Access, "dstAccessMask": Access}
FIELDS |= {"oldLayout": Layout, "newLayout": Layout}
# {set} gives a field a name, {name} is a name alone, {call} records the barrier, and {more} nests.
C = {
    "start": "VkImageMemoryBarrier2 b{{.image = i, .subresourceRange = {{1, 0, 1, 0, 1}}}};",
    "call": "vkCmdPipelineBarrier2(cb, &(VkDependencyInfo){.imageMemoryBarrierCount = 1, .pImageMemoryBarriers = &b});",
    "forms": [
        *["b.{field} = {name};"] * 6,
        "{call}",
        "b.{field} |= {name};",
        "b.{field} &= ~{name};",
        "b.{field} = {flag} ? {name} : b.{field};",
        "b.{field} = pick({name});",
        "// b.{field} = {name};",
        "{{ auto unused = {name}; }}",
        "if ({flag}) {{\n{more}\n}} else {{\n{more}\n}}",
        "if (state == {name}) {{\n{more}\n}}",
        "if ({flag}) return;",
        "switch (mode) {{\ncase 1:\n{more}\ncase 2:\n{more}\nbreak;\n}}",
        "for (int n = 0; n < count; n++) {{\n{more}\n}}",
        "#ifdef {flag}\n{more}\n#else\n{more}\n#endif",
        "later([&] {{\n{more}\n}});",
        "auto never = [&] {{\n{more}\n}};",
        "@@ b.{field} ?? {name}",
        "transition(cb, i, {name});",
    ],
}
RUST = {
    "start": "let mut b = vk::ImageMemoryBarrier2::default().image(i).subresource_range(all);",
    "call": "d.cmd_pipeline_barrier2(cb, &vk::DependencyInfo::default().image_memory_barriers(&[b]));",
    "forms": [
        *["b = b.{field}({name});", "b.{field} = {name};"] * 3,
        "{call}",
        "b.{field}({name});",
        "b.{field} = if {flag} {{ {name} }} else {{ b.{field} }};",
        "/* {name} */",
        "log!({name});",
        "match state {{\n{name} => {{\n{more}\n}}\n_ => {{\n{more}\n}}\n}}",
        "for _ in 0..2 {{\n{more}\n}}",
        "if let Some(x) = {flag} {{\n{more}\n}}",
    ],
}


def generated(seed):
    """A paste, and the value of each name in it. None comes twice, so none can pass for another."""
    rng = random.Random(seed)
    language = RUST if seed % 3 == 0 else C
    left = {kind: rng.sample(core(kind), len(core(kind))) for kind in (Stage, Access, Layout)}
    left[Layout] = [each for each in left[Layout] if each not in (Layout.UNDEFINED, Layout.PREINITIALIZED)]
    names = {}

    def statements(depth):
        return "\n".join(statement(depth) for _ in range(rng.randint(1, 2 if depth else 8)))

    def statement(depth):
        field, kind = rng.choice(list(FIELDS.items()))
        form = rng.choice([form for form in language["forms"] if depth < 2 or "{more}" not in form])
        if not left[kind] or (kind is Layout and re.search("[|&]=", form)):
            return language["call"]
        value = left[kind].pop()
        name = c_names(value)[0]
        if language is RUST:
            scope = {Stage: "PipelineStageFlags2", Access: "AccessFlags2", Layout: "ImageLayout"}[kind]
            name, field = f"vk::{scope}::{value.name}", re.sub("([A-Z])", r"_\1", field).lower()
        names[name] = value
        parts = {"field": field, "name": name, "flag": rng.choice("pqr"), "call": language["call"]}
        return re.sub("\0", lambda _: statements(depth + 1), form.format(more="\0", **parts))

    return "\n".join((language["start"].format(), statements(0), language["call"])), names


def assert_accounted(pasted, text, names):
    entries = [entry for step in pasted.steps for entry in step.barriers]
    held = [value for entry in entries for value in vars(entry).values()]
    said = " ".join((*pasted.notes, *pasted.asides))
    for number, line in enumerate(text.split("\n"), 1):
        for name in set(re.findall(r"[\w:]+", line)) & names.keys():
            value = names[name]
            same_kind = (each for each in held if type(each) is type(value))
            is_held = any(each == value if isinstance(value, Layout) else each & value for each in same_kind)
            assert is_held or re.search(rf"{name}\b[^;()]* \(line {number}\)", said), (name, number, text)


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_every_name_is_in_a_step_or_listed_with_its_line(first):
    read = 0
    for seed in range(first, first + 100):
        text, names = generated(seed)
        try:
            pasted = read_barriers(text)
        except BadInput as error:
            assert re.match(r"paste:\d+: ", str(error))
            continue
        read += 1
        assert_accounted(pasted, text, names)
        for _, _, other in alternatives(pasted):
            if not isinstance(other, BadInput):
                assert_accounted(other, text, names)
    assert read >= 90


def test_stand_ins_cause_no_fault_and_no_advice():
    for seed in range(1000, 1060):
        pasted = read_barriers(generated(seed)[0])
        path = pasted.as_path()
        report, own = analyze(path), {step.id for step in pasted.steps}
        assert not report.of_kind(Kind.WASTE), seed
        for fault in report.faults_as_stated:
            steps = [path.step(id) for id in (fault.first, fault.second) if id]
            assert fault.second in own and all(step.op == "barrier" for step in steps), (seed, fault.text)
