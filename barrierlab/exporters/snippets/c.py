"""Snippets in C."""

from barrierlab.exporters.c import C, declaration, returns_result
from barrierlab.exporters.layout import INDENT, Doc, Style, group
from barrierlab.exporters.snippets.outline import Function
from barrierlab.exporters.snippets.writer import Writer
from barrierlab.exporters.text import plus
from barrierlab.lowering.values import Call, Handle, HostMemory, Value

_CHECK = "#define CHECK(call) do { VkResult result = (call); if (result < 0) return result; } while (0)"


def word_bytes(word: int) -> str:
    return ", ".join(f"0x{byte:02X}" for byte in word.to_bytes(4, "little"))


class CFamily(Writer):
    """What C and C++ spell alike."""

    def member(self, handle: Handle, name: str) -> str:
        return (
            f"const {declaration(handle, f'*{name}')};"
            if handle.per_image
            else f"{declaration(handle, name)};"
        )

    def parameters(self, commands: str, handles: str) -> list[Doc]:
        scope = self.scope
        wanted = {
            f"{commands} cmd": scope.takes_commands,
            handles: scope.handles,
            **{f"uint32_t {index}": True for index in scope.taken_indices},
            "uint64_t frame": scope.takes_frame,
        }
        return [parameter for parameter, is_used in wanted.items() if is_used]

    def host_read(self, target: str, mapped: str, offset: int, size: int) -> Doc:
        return f"memcpy({target}, {plus(mapped, offset)}, {size});"

    def host_write(self, mapped: str, offset: int, size: int, word: int) -> Doc:
        name = self.local("word")
        self.before(f"const uint8_t {name}[] = {{{word_bytes(word)}}};")
        return f"for (size_t i = 0; i < {size}; i++) {mapped}[{plus('i', offset)}] = {name}[i % 4];"


class CSnippet(CFamily, C):
    struct_lines = "typedef struct Handles {", "} Handles;"
    member_of = "h->"

    def preamble(self) -> list[str]:
        lines = ["#include <string.h>"] * ("labHostRead" in self.called) + ["#include <vulkan/vulkan.h>"]
        return [*lines, "", _CHECK] if any(map(returns_result, self.called)) else lines

    def argument(self, value: Value, field: str) -> Doc:
        return self.value(value) if isinstance(value, HostMemory) else super().argument(value, field)

    def _can_fail(self) -> bool:
        return any(map(returns_result, self.scope.functions))

    def signature(self, function: Function) -> Doc:
        parameters = self.parameters("VkCommandBuffer", f"{'' if function.creates else 'const '}Handles *h")
        result = "VkResult" if self._can_fail() else "void"
        return group(Style.ARGUMENTS, f"{result} {function.name}(", parameters or ["void"], ") {")

    def ending(self) -> list[str]:
        return [f"{INDENT}return VK_SUCCESS;"] * self._can_fail()

    def choose_commands(self, member: str, first: bool) -> str:
        return f"{'VkCommandBuffer ' * first}cmd = {member};"

    def acquire(self, call: Call, index: str, declares: bool, is_used: bool) -> Doc:
        if declares:
            self.before(f"uint32_t {index};")
        return self.vulkan(call)

    def wait_for_event(self, device: Handle, event: str) -> Doc:
        return f"while (vkGetEventStatus({self.handle(device)}, {event}) == VK_EVENT_RESET) {{}}"

    def vulkan(self, call: Call) -> Doc:
        return C.call(self, call)
