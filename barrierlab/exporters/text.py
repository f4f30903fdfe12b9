"""Users' text as comments, string literals and identifiers."""

import re
import struct
import unicodedata

_KEYWORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char class co_await co_return co_yield
compl concept const const_cast consteval constexpr constinit continue decltype default delete do double
dynamic_cast else enum explicit export extern false float for friend goto if inline int long mutable namespace
new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast requires
restrict return short signed sizeof static static_assert static_cast struct switch template this thread_local
throw true try typedef typeid typename typeof typeof_unqual union unsigned using virtual void volatile while
xor xor_eq
abstract as async await become box crate dyn final fn gen impl in let loop macro match mod move mut override
priv pub ref self super trait type unsafe unsized use where yield
"""
# Lower-case macros of compilers, the C library and windows.h, and the namespaces that snippets use.
_MACROS = """
complex errno far i386 interface linux math_errhandling near noreturn small std stderr stdin stdout unix vk
"""
_RESERVED = frozenset((_KEYWORDS + _MACROS).split())
_LONGEST_IDENTIFIER = 48
_PLAIN = re.compile(r"[\w ]*", re.ASCII)


def comment_text(line: str) -> str:
    """Safe after `// `. Compilers reject direction marks, and a last backslash swallows the next line."""
    if not line.isprintable():
        line = "".join(char if char.isprintable() else f"<U+{ord(char):04X}>" for char in line)
    return f"{line}." if line.rstrip().endswith(("\\", "??/")) else line


def c_string(text: str) -> str:
    """UTF-8, whatever the compiler's character set. Octal escapes cannot run on as hexadecimal ones do."""
    if _PLAIN.fullmatch(text):
        return f'"{text}"'

    def spelt(byte: int) -> str:
        return "\\" * (chr(byte) in '"\\?') + chr(byte) if 0x20 <= byte < 0x7F else f"\\{byte:03o}"

    return '"' + "".join(map(spelt, text.encode(errors="replace"))) + '"'


def snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])", "_", name).lower()


def identifier(name: str, noun: str) -> str:
    """Valid in C, C++ and Rust. Lower case keeps it clear of nearly all macros. `noun` mends a bad one."""
    ascii = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    plain = re.sub(r"[^a-z0-9]+", "_", snake_case(ascii))[:_LONGEST_IDENTIFIER].strip("_")
    if not plain or plain[0].isdigit():
        return f"{noun}_{plain}".rstrip("_")
    return f"{plain}_{noun}" if plain in _RESERVED or plain.endswith("_t") else plain


def float_text(value: float) -> str:
    """The shortest decimal that gives the same 32-bit float."""
    packed = struct.pack("f", value)
    (exact,) = struct.unpack("f", packed)
    rounded = (float(f"{exact:.{digits}g}") for digits in range(1, 10))
    return repr(next(near for near in rounded if struct.pack("f", near) == packed))


def plus(base: str, offset: int) -> str:
    return f"{base} + {offset}" if offset else base
