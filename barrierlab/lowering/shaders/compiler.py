"""GLSL to SPIR-V: shipped, cached, or compiled with glslang."""

import contextlib
import hashlib
import pathlib
import re
import subprocess
import tempfile
from dataclasses import dataclass, field, replace
from functools import lru_cache

import platformdirs

from barrierlab.analysis.compile.spirv import DescriptorKind, inspect
from barrierlab.errors import BadInput, Unavailable
from barrierlab.files import shipped, write_atomically
from barrierlab.lowering.shaders.loop_limit import with_loop_limit
from barrierlab.lowering.shaders.ray_safety import follows_tables, keeps_addresses
from barrierlab.machine.discovery import find_glslang

SHIPPED_SPIRV = shipped("shaders") / "compiled"
_COMPILE_SECONDS = 20
# In 1.1, `discard` needs no feature. In 1.3, a local size draws no best-practices warning.
_TARGETS = {
    **dict.fromkeys(("vert", "tesc", "tese", "geom", "frag"), "vulkan1.1"),
    **dict.fromkeys(("comp", "task", "mesh", "rgen", "rmiss", "rchit"), "vulkan1.3"),
}

# A binding's number, kind, and whether it is read and written.
Declared = tuple[int, DescriptorKind, bool, bool]


@dataclass(frozen=True, slots=True)
class Shader:
    """As a value of a call, it stands for a pointer to its SPIR-V. `codeSize` follows from that."""

    stage: str  # its file's suffix
    source: str
    name: str | None = None  # its file's name; None for a generated one
    declared: tuple[Declared, ...] = ()  # for a step's own GLSL, the accesses that it must make
    atomic: tuple[int, ...] = ()  # the bindings that it may access with atomics alone
    shares: bool = False  # other shaders have the same stage, so it need make only some of the accesses
    instances: tuple[int, ...] = ()  # the bindings of instances, whose addresses it must leave alone
    loop_limit: int | None = None  # how many loop iterations an invocation may run
    flag_binding: int | None = None  # the binding through which it tells that it hit that limit
    place: str = field(default="", compare=False, repr=False)

    @property
    def file_name(self) -> str:
        recipe = f"{self.stage} {_TARGETS[self.stage]} {self.loop_limit}\n{self.source}"
        recipe += f"\n{self.flag_binding}" * (self.flag_binding is not None)
        digest = hashlib.blake2b(recipe.encode(), digest_size=10)
        return f"{digest.hexdigest()}.spv"


def _glslang(shader: Shader, source: str, *options: str) -> bytes:
    """What it wrote to out.spv or, failing that, printed."""
    program = find_glslang()
    if program is None:
        raise Unavailable(
            f"The shader of {shader.place} needs glslang. Run `barrierlab setup` to install it."
        )
    name = shader.name or "generated shader"
    with tempfile.TemporaryDirectory(prefix="barrierlab-") as folder:
        command = [program, "--stdin", "-S", shader.stage, *options]
        try:
            ran = subprocess.run(
                command, input=source.encode(), capture_output=True, cwd=folder, timeout=_COMPILE_SECONDS
            )
        except subprocess.TimeoutExpired:
            raise BadInput(f"{name} of {shader.place} did not compile in {_COMPILE_SECONDS} s.") from None
        if ran.returncode:
            lines = (ran.stdout + ran.stderr).decode(errors="replace").splitlines()
            first = next((line for line in lines if line.startswith("ERROR")), "".join(lines[-1:]))
            cause = re.sub(r"^(?:stdin|0):", "line ", first.removeprefix("ERROR: "))
            raise BadInput(f"{name} of {shader.place} does not compile: {cause.strip()[:300]}")
        output = pathlib.Path(folder, "out.spv")
        return output.read_bytes() if output.exists() else ran.stdout


def compile_shader(shader: Shader) -> bytes:
    source = shader.source
    if shader.loop_limit is not None:
        preprocessed = _glslang(shader, source, "-E").decode(errors="replace")
        source = with_loop_limit(preprocessed, shader.loop_limit, shader.flag_binding)
    return _glslang(shader, source, "-V", "--target-env", _TARGETS[shader.stage], "-o", "out.spv")


def _words(kind: DescriptorKind, reads: bool, writes: bool) -> str:
    return f"{' and '.join(word for word, does in (('read', reads), ('written', writes)) if does)} as {kind}"


def _check_accesses(shader: Shader, code: bytes) -> None:
    """Analysis trusts the declared uses, so a shader that makes others would get a wrong verdict."""
    reflection = inspect(code)
    where = f"{shader.name} of {shader.place}"
    used = [d for d in reflection.descriptors if d.reads or d.writes]
    if reflection.follows_addresses or any(d.set != 0 or d.length != 1 for d in used):
        raise BadInput(f"{where} may use only single descriptors of set 0, and no device address.")
    if not reflection.understood:
        raise BadInput(
            f"{where} uses a descriptor in a way that the lab cannot compare with the step's uses."
        )
    if follows_tables(code):
        raise BadInput(f"{where} may use neither callable shaders nor shader records.")
    made = {d.binding: _words(d.kind, d.reads, d.writes) for d in used}
    declared = {binding: _words(*use) for binding, *use in shader.declared}  # type: ignore[arg-type]
    for d in used if shader.shares else ():
        if (d.binding, d.kind, True, True) in shader.declared:
            made[d.binding] = declared[d.binding]
    for binding in sorted(made if shader.shares else made.keys() | declared.keys()):
        if made.get(binding) != declared.get(binding):
            raise BadInput(
                f"In {where}, binding {binding} is {made.get(binding, 'not accessed')}, but the step "
                f"declares {f'it {declared[binding]}' if binding in declared else 'no such binding for it'}."
            )
    for d in used:
        if d.binding in shader.atomic and not d.atomic:
            raise BadInput(
                f"In {where}, binding {d.binding} has accesses that are not atomic. Move it to `storage`."
            )
        if d.binding in shader.instances and not keeps_addresses(code, d.binding):
            raise BadInput(
                f"In {where}, binding {d.binding} holds the instances of a build, whose addresses the lab "
                "supplies. Declare it as an array of 64-byte structs, and write only the members in their "
                "first 56 bytes, without a variable index."
            )


@lru_cache(maxsize=1024)
def spirv(shader: Shader) -> bytes:
    cache = platformdirs.user_cache_path("barrierlab", False) / "spirv"
    file = next(
        (f for f in (SHIPPED_SPIRV / shader.file_name, cache / shader.file_name) if f.is_file()), None
    )
    code = file.read_bytes() if file else compile_shader(shader)
    if file is None:
        with contextlib.suppress(OSError, BadInput):  # a cache that cannot be written costs only time
            cache.mkdir(parents=True, exist_ok=True)
            write_atomically(cache / shader.file_name, code)
    if shader.name:  # without the flag, whose binding the GLSL must leave free
        _check_accesses(
            shader, code if shader.flag_binding is None else spirv(replace(shader, flag_binding=None))
        )
    return code
