"""Findings, advice and repairs by call site."""

import json
import random
from collections import defaultdict

import pytest

import barrierlab
from barrierlab.analysis.advice import follow
from barrierlab.analysis.check import analyze
from barrierlab.analysis.groups import grouped
from barrierlab.analysis.sites import masks_of
from barrierlab.api.source import excerpt, repaired_code
from barrierlab.path.call_sites import CallSite
from barrierlab.path.parts import FULL as FULL_ENTRY
from barrierlab.path.reader import parse
from benchmarks import frames
from tests.capture.sited import Build, with_sites
from tests.support import lab, path_of


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return Build(tmp_path_factory.mktemp("scenes"), "-g")


def groups_of(path, *kinds):
    return [group for group in barrierlab.check(path).groups if group.kind in kinds]


def lines_of(group, role):
    return [site.line for site in group.sites if site.role == role]


def is_even(old, new):
    """Whether steps that were alike and had one stack are still alike."""
    outcomes = defaultdict(set)
    for step in old.steps:
        now = new.step(step.id)
        outcomes[step.site, masks_of(step)].add(now and masks_of(now))
    return all(len(each) == 1 for each in outcomes.values())


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_group_has_the_lines_of_both_accesses_and_of_the_barrier(tmp_path, level):
    build = Build(tmp_path, "-g", level, "-fno-optimize-sibling-calls")
    barrierlab.save(build.capture("racy"), tmp_path / "racy.toml")
    result = json.loads(lab("check", "--json", tmp_path / "racy.toml").stdout)
    (group,) = (group for group in result["groups"] if group["kind"] == "RAW")
    assert group["count"] == 3
    near = [(s["role"], s["function"], s["line"]) for s in group["sites"] if s["depth"] < 2]
    assert near == [
        ("culprit", "barrier", build.line("in barrier")),
        ("culprit", "racy", build.line("first barrier")),
        ("earlier", "fill", build.line("in fill")),
        ("earlier", "racy", build.line("first write")),
        ("later", "copy", build.line("in copy")),
        ("later", "racy", build.line("first read")),
    ]
    assert {site["file"] for site in group["sites"]} == {str(tmp_path / "src/scenes.c")}
    assert f"from racy ({tmp_path}/src/scenes.c:{build.line('first barrier')})" in (
        lab("check", tmp_path / "racy.toml").stdout
    )


def test_a_stripped_program_is_named_by_offsets_alone(tmp_path):
    (group,) = groups_of(Build(tmp_path, "-s").capture("racy"), "RAW")
    assert all(site.offset and site.function is site.file is site.line is None for site in group.sites)
    assert "Change: scenes+0x" in str(group)


def test_two_missing_barriers_before_one_helper_are_two_mistakes(build):
    path = build.capture("missing")
    places = [lines_of(group, "culprit")[1] for group in groups_of(path, "RAW")]
    assert places == [build.line("one unguarded read"), build.line("another unguarded read")]
    fixed = barrierlab.fix(path)
    assert not fixed.findings and len(fixed.changes) == 2
    assert len(fixed.path.steps) == len(path.steps) + 6


def test_a_site_gets_the_masks_that_all_its_uses_need(build):
    path = build.capture("narrow")
    masks = "ALL_COMMANDS/TRANSFER_WRITE > ALL_COMMANDS/TRANSFER_READ|TRANSFER_WRITE"
    assert [
        f"For all 9 captured uses of this call, use {masks}." in g.text for g in groups_of(path, "RAW", "WAW")
    ] == [1, 1]
    raw, waw = groups_of(path, "RAW", "WAW")
    for group in (raw, waw):
        assert f"{raw.count} {raw.kind} and {waw.count} {waw.kind} are one mistake" in group.text
    fixed = barrierlab.fix(path)
    assert not fixed.findings and is_even(path, fixed.path)


def test_a_line_that_one_use_needs_is_never_deleted(build):
    path = build.capture("wide")
    assert any(f.rule == "needless-dependency" for f in barrierlab.check(path.but(sites={})).findings)
    (group,) = groups_of(path, "waste")
    assert (group.rule, group.count) == ("mask-too-wide", 9) and "Delete" not in group.text
    assert "ALL_TRANSFER/TRANSFER_WRITE > ALL_TRANSFER/TRANSFER_READ|TRANSFER_WRITE is enough" in group.text
    tight = barrierlab.tighten(path).path
    assert len(tight.steps) == len(path.steps) and is_even(path, tight)
    assert [g.rule for g in barrierlab.check(tight).groups if g.sites] == ["uses-differ"]


def test_one_caller_of_a_needed_helper_can_go(build):
    path = build.capture("needless")
    by_rule = {group.rule: group for group in groups_of(path, "waste")}
    assert f"scenes.c:{build.line('needless')}), not the helper's" in by_rule["needless-dependency"].text
    assert build.line("needed") not in lines_of(by_rule["needless-dependency"], "culprit")
    assert build.line("needed") in lines_of(by_rule["mask-too-wide"], "culprit")
    tight = barrierlab.tighten(path).path
    assert len(tight.steps) == len(path.steps) - 3 and not barrierlab.check(tight).faults


def test_a_render_pass_is_changed_where_it_is_made(build):
    path = build.capture("drawn")
    (group,) = groups_of(path, "WAW")
    assert lines_of(group, "culprit")[0] == build.line("the pass is made")
    passes = [step for step in barrierlab.fix(path).path.steps if step.op == "begin_render_pass"]
    assert len(passes) == 9 and len({step.dependencies for step in passes}) == 1 and passes[0].dependencies


def test_a_group_leads_to_its_source_and_its_repair(build):
    path = build.capture("racy")
    group = grouped(analyze(path).findings)[0]
    sites = barrierlab.check(path).groups[0].sites
    shown = {e.lines[site.line - e.first]: site.role for site in sites if (e := excerpt(site, 3))}
    assert [role for line, role in shown.items() if "/* first" in line] == ["culprit", "earlier", "later"]
    code = repaired_code(path, group)
    assert code.count("vkCmdPipelineBarrier(") == 1 and "VK_ACCESS_TRANSFER_WRITE_BIT" in code
    assert excerpt(sites[0].but(file="/gone.c"), 3) is None


FULL = """{ op = "barrier", barriers = [{ src_stage = "ALL_COMMANDS", src_access = "MEMORY_WRITE", \
dst_stage = "ALL_COMMANDS", dst_access = "MEMORY_READ|MEMORY_WRITE" }] }"""


def test_a_use_that_was_not_judged_keeps_its_site_as_it_is():
    """The last barrier may serve what the capture does not show."""
    text = """repeat = false
steps = [{ op = "fill_buffer", dst = "a" }, FULL, { op = "fill_buffer", dst = "b" }, FULL]
buffers = { a = { size = 16 }, b = { size = 16 } }"""
    path = path_of(text.replace("FULL", FULL))
    assert len(groups_of(with_sites(path, lambda step: step.id), "waste")) == 1
    shared = with_sites(path, lambda step: len(step.op))
    assert not groups_of(shared, "waste") and not barrierlab.tighten(shared).changes
    assert "1 of them could not be judged" in str(barrierlab.check(shared))
    reading = path_of(text.replace("FULL", FULL.replace('"MEMORY_WRITE"', '"MEMORY_READ|MEMORY_WRITE"')))
    tight = barrierlab.tighten(with_sites(reading, lambda step: len(step.op))).path
    assert list(map(masks_of, tight.steps)) == list(map(masks_of, path.steps))


def test_a_barrier_before_a_submit_is_advised_within_its_commands():
    frame = """{ op = "fill_buffer", dst = "a" }, { op = "submit", fence = "f" },
{ op = "host_wait", fence = "f" }, { op = "host_read", src = "a" }"""
    text = f"repeat = false\nsteps = [{frame}, {frame}]\nbuffers.a = {{ size = 16, host_visible = true }}"
    (change,) = barrierlab.fix(with_sites(path_of(text), lambda step: len(step.op))).changes
    assert change.endswith("HOST_READ at the end of the commands that it submits.")


def test_a_lone_call_is_not_called_later():
    path = path_of('steps = [{ op = "dispatch", assumed = true }]')
    assert "\n  At: draw (a.c:1)" in str(barrierlab.check(with_sites(path, lambda step: 1)))


def test_no_barrier_is_advised_for_a_site_that_one_use_cannot_have():
    text = """steps = [{ op = "dispatch", storage_write = "a" }, { op = "copy", src = "a", dst = "b" },
  { op = "submit" }, { op = "copy", src = "c", dst = "d" }, { op = "submit", queue = "upload" }]
buffers = { a = { size = 16 }, b = { size = 16 }, c = { size = 16 }, d = { size = 16 } }
queues.upload.family = "transfer" """
    path = with_sites(path_of(text), lambda step: len(step.op))
    (group,) = groups_of(path, "RAW")
    assert "The lab found no single change that is safe for both captured uses" in group.text
    fixed = barrierlab.fix(path)
    assert not fixed.faults and [finding.rule for finding in fixed.findings] == ["uses-differ"]


def with_full_barriers(path):
    masks = {key: vars(FULL_ENTRY)[key] for key in ("src_access", "dst_access", "src_stage")}
    masks["dst_stage"] = FULL_ENTRY.src_stage
    calls = [step for step in path.steps if step.op == "barrier"]
    return path.with_steps(s.but(barriers=tuple(entry.but(**masks) for entry in s.barriers)) for s in calls)


@pytest.mark.parametrize("seed", range(6))
def test_the_advice_of_any_sites_holds_alone_and_together(seed):
    chance = random.Random(seed)
    whole = parse(frames.renderer(100, seed) if seed % 2 else frames.network(60, seed))
    whole = with_full_barriers(whole).but(repeat=seed < 3)
    lines = defaultdict(lambda: len(lines) + 1)
    path = with_sites(whole, lambda step: lines[step.op, masks_of(step), chance.randrange(2)])
    report = analyze(path)
    assert not report.faults and report.of_kind("waste")
    for group in grouped(report.of_kind("waste")):
        changed = follow(path, group.advice)
        assert is_even(path, changed) and not analyze(changed, waste=False).faults_as_stated
    tight = barrierlab.tighten(path)
    assert is_even(path, tight.path) and not barrierlab.check(tight.path).faults


@pytest.mark.parametrize("name", ["stage_miss", "batch_merged", "conservative"])
def test_sites_of_one_use_are_repaired_as_steps_are(name):
    written = barrierlab.load(name)
    path = barrierlab.tighten(barrierlab.fix(with_sites(written, lambda step: step.id)).path).path
    assert path.steps != written.steps and not groups_of(path, "RAW", "WAR", "WAW", "waste")


def test_a_repair_that_is_no_change_of_masks_is_still_made():
    written = barrierlab.load("stage_miss")
    shared = {name: s.but(per="path") if s.per == "image" else s for name, s in written.semaphores.items()}
    path = with_sites(written.but(semaphores=shared, frames_in_flight=2), lambda step: step.id)
    assert groups_of(path, "invalid") and not barrierlab.fix(path).faults


def test_alignments_of_other_devices_are_for_written_paths():
    text = 'steps = [{ op = "dispatch", storage_write = { name = "a", offset = 16 } }]\nbuffers.a.size = 64'
    assert [f.rule for f in barrierlab.check(path_of(text)).findings] == ["offset-alignment"]
    assert not barrierlab.check(with_sites(path_of(text), lambda step: 1)).findings


def test_a_name_from_a_file_cannot_steer_the_terminal():
    assert (
        str(CallSite(module="C:\\a\\b.dll", offset=16, function="f\x1b[2J::g(int)"))
        == "f?[2J::g (b.dll+0x10)"
    )
