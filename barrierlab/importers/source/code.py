"""Follows a fragment of C, Vulkan-Hpp or ash from top to bottom, and collects its barrier calls."""

import re
from bisect import bisect
from collections.abc import Callable
from itertools import pairwise

from barrierlab.importers import limits
from barrierlab.importers.source import unread
from barrierlab.importers.source.clauses import clauses, is_block, starts_field, trailing_name
from barrierlab.importers.source.margins import plain_code
from barrierlab.importers.source.structs import (
    COUNTED_LISTS,
    COUNTS,
    LISTS,
    MEMBERS,
    RANGE,
    Call,
    Struct,
    Value,
    field_named,
    type_named,
)
from barrierlab.importers.source.syntax import Problem, Token, Tokens, folded, spelled, split, tokens
from barrierlab.spec.names import suggestion

_BARRIER_CALL = re.compile(r"(?:pfn|fp|m)?(?:vk)?(?:cmd)?pipelinebarrier(2)?(?:khr)?")
_EVENT_CALL = re.compile(r"(?:vk)?(?:cmd)?(?:setevent|waitevents)2?(?:khr)?")
_BRANCHES = {"if", "else", "case", "default", "match", "=>"}
_APPENDS = {"pushback", "emplaceback", "push", "add", "append"}
_ASSIGNS = {"=", "|=", "&=", "^=", "+=", "-="}
_NOTHING = {"0", "NULL", "nullptr", "{}", "&[]", "[]", "VK_NULL_HANDLE"}
_KEYWORDS = {"const", "let", "mut", "auto", "static", "constexpr", "struct", "else", "return", "unsafe"}
_LONGEST_VALUE = 200
_LENGTH = re.compile(r"(?i)size|len\b|length|count_?of")


def _is_vulkan(word: str) -> bool:
    return bool(
        field_named(word)
        or _BARRIER_CALL.fullmatch(folded(word))
        or word.lower().startswith("vk")
        or word in _BRANCHES
    )


def _no_field(type: str, name: Token) -> Problem:
    return Problem(
        name.line, f"Vk{type} has no field `{name.text:.80}`.{suggestion(name.text, MEMBERS[type])}"
    )


class _Reader:
    def __init__(self, directives: list[int], is_ash: bool) -> None:
        self.remarks: list[str] = []
        self.declared: set[str] = set()
        self._directives, self._is_ash = directives, is_ash
        self._copied: set[Struct] = set()
        self.calls: list[Call] = []
        self.event_lines: list[int] = []
        self._structs: dict[str, list[Struct]] = {}
        self._variables: dict[str, Value] = {}
        self._unused: dict[Struct, None] = {}  # changed since a call last took them
        self._branches = 0
        self._made = 0

    def finish(self) -> list[Call]:
        # A subpass dependency takes sync2 masks from a memory barrier in its chain.
        for struct in [struct for struct in self._unused if struct.is_subpass_dependency]:
            for chained in struct.listed.get("pNext", ()):
                struct.fields |= chained.fields
                self._unused.pop(chained, None)
        patterns = self._copied if self.calls else ()
        left = [struct for struct in self._unused if struct.is_barrier and struct not in patterns]
        if self.calls and (stray := next((s for s in left if not s.is_subpass_dependency), None)):
            if empty := next((call for call in self.calls if not call.barriers), None):
                raise Problem(
                    stray.line, f"no call takes this barrier, and the call on line {empty.line} has none."
                )
            self.remarks.append(f"Line {stray.line}: no call takes this barrier. It is put after the others.")
        flags = next(
            (s.fields["dependencyFlags"] for s in self._unused if "dependencyFlags" in s.fields), None
        )
        return self.calls + ([Call(left[0].line, left, flags=flags, made=False)] if left else [])

    def _new(self, line: int, type: str | None = None) -> Struct:
        self._count(line, 1)
        return Struct(line, type)

    def _count(self, line: int, structs: int) -> None:
        self._made += structs
        if self._made > 8 * limits.SOURCE_BARRIERS:
            raise Problem(line, f"the limit is {limits.SOURCE_BARRIERS:,} barriers in one paste.")

    def _age(self, line: int) -> tuple[int, int]:
        return len(self.calls), self._branches + bisect(self._directives, line)

    def _value(self, items: Tokens, line: int) -> Value:
        """With the variables that the paste has defined so far put in."""
        if len(items) > 2 and items[-2].text == "." and (owners := self._structs.get(spelled(items[:-2]))):
            copied = owners[0].fields.get(field_named(items[-1].text) or "")
            if copied:
                return copied._replace(line=line, age=self._age(line))
        found: list[Token] = []
        rival = None
        for at, item in enumerate(items):
            if len(found) > _LONGEST_VALUE:
                return Value.of("…", line)
            is_member = (at and items[at - 1].text == ".") or (
                at + 1 < len(items) and items[at + 1].text in ".[("
            )
            known = None if is_member else self._variables.get(item.text)
            if item.inner is not None:
                known = self._value(item.inner, line)
                found.append(Token(item.text, item.line, list(known.tokens), item.closed))
            else:
                found += known.tokens if known else [item]
            rival = rival or (known and known.rival)
        return Value(found, line, rival, self._age(line))

    def _assigned(self, old: Value | None, operator: str, new: Value) -> Value:
        if old is None:
            return (
                new
                if operator in ("=", "|=")
                else new._replace(tokens=[Token(operator, new.line), *new.tokens])
            )
        if operator != "=":
            new = new._replace(
                tokens=[*old.tokens, Token(operator[0], new.line), *new.tokens], rival=old.rival
            )
        if len(new.tokens) > _LONGEST_VALUE:
            return Value.of("…", new.line)
        if old.age[0] == new.age[0] and spelled(old.tokens) != spelled(new.tokens):
            return new._replace(rival=old.line if old.age != new.age else old.rival or new.rival)
        return new._replace(rival=old.rival) if old.age[0] == new.age[0] else new

    def _set(self, struct: Struct, name: str, items: Tokens, line: int, operator: str = "=") -> None:
        self._unused[struct] = None
        if name == "sType":
            struct.type = next((type_named(item.text) for item in items if item.is_word), None) or struct.type
        elif name == "pNext":
            struct.listed[name] = self._expression(items)
        elif name == "subresourceRange":
            self._set_range(struct, items, line)
        else:
            if name in LISTS:
                struct.listed[name] = self._expression(items)
                struct.uncounted -= {name}
            struct.fields[name] = self._assigned(struct.fields.get(name), operator, self._value(items, line))

    def _set_as(self, struct: Struct, word: str, items: Tokens, line: int, operator: str = "=") -> None:
        """`word` is as it was spelt: `pMemoryBarriers` sets no count, but `memory_barriers` does."""
        name = field_named(word)
        assert name
        self._set(struct, name, items, line, operator)
        if name in LISTS and folded(word).removeprefix("set").startswith("p"):
            struct.uncounted |= {name}

    def _set_range(self, struct: Struct, items: Tokens, line: int) -> None:
        found = self._expression(items, "ImageSubresourceRange")
        for name in (*RANGE, "subresourceRange"):
            struct.fields.pop(name, None)
        given = {name: value for name, value in found[0].fields.items() if name in RANGE} if found else {}
        struct.fields.update(given or {"subresourceRange": Value(items, line)})

    def block(self, items: Tokens, into: Struct | None = None, element: str | None = None) -> list[Struct]:
        """Reads what a bracket holds. Fields without an owner go to `into`, or else to new structures."""
        found: list[Struct] = []
        for clause in filter(None, clauses(items)):
            if not starts_field(clause, 0) or (into is None and clause[0].text in self._variables):
                if into and clause[0].text == "..":  # Rust's "the rest from"
                    bases = self._expression(clause[1:])
                    into.fields = (bases[0].fields if bases else {}) | into.fields
                    into.open_ended = not bases and "default" not in spelled(clause).lower()
                elif into and into.type and [item.text for item in clause[:3:2]] == [".", "="]:
                    raise _no_field(into.type, clause[1])
                elif into and len(clause) > 2 and spelled(clause[:3]) == ".subresourceRange.":
                    self.block(clause[2:], into)
                elif into and len(clause) == 1 and (short := field_named(clause[0].text)):
                    self._set(into, short, clause, clause[0].line)
                else:
                    found += self._statement(clause, element)
                continue
            at = clause[0].text == "."
            name = field_named(clause[at].text)
            assert name
            if into is None and (not found or name in found[-1].fields or name == "sType"):
                found.append(self._new(clause[0].line, element))
            self._set_as(into or found[-1], clause[at].text, clause[at + 2 :], clause[0].line)
        return found

    def _elements(self, items: Tokens, element: str | None) -> list[Struct]:
        """What a bracket holds. In a list of barriers, an item that the paste does not show is one too."""
        parts = [part for part in clauses(items) if part]
        if any(item.text in (";", "..", *_ASSIGNS) for item in items) or any(
            starts_field(part, 0) or is_block(part[:-1] or part) for part in parts
        ):
            return self.block(items, None, element)
        each = [self._statement(part, element) for part in parts]
        if not any(struct.is_barrier for found in each for struct in found):
            return [struct for found in each for struct in found]
        return [
            struct
            for part, found in zip(parts, each, strict=True)
            if not part[0].text.isdecimal()  # Vulkan-Hpp's `{count, pointer}`
            for struct in found or [self._hidden(part[0].line)]
        ]

    def _hidden(self, line: int) -> Struct:
        struct = self._new(line)
        struct.open_ended = True
        return struct

    def _statement(self, items: Tokens, element: str | None) -> list[Struct]:
        self._branches += any(item.text in _BRANCHES for item in items)
        places = [at for at, item in enumerate(items) if item.text in _ASSIGNS]
        if not places:
            self._forget_changed(items)
            declares = len(items) > 2 and items[-3].is_word and type_named(items[-3].text)
            if len(items) > 1 and items[-1].text == "(" and items[-2].is_word and not declares:
                self._helper(items[-2], list(split(items[-1].inner or [], ",")))
            return self._expression(items, element)
        for start, at in reversed(list(zip([-1, *places], places, strict=False))[-8:]):  # as in `a = b = 0`
            self._assign(items[start + 1 : at], items[at].text, items[places[-1] + 1 :])
        return []

    def _forget_changed(self, items: Tokens) -> None:
        """A loop's counter has no one value, and a helper may set a variable that it is given."""
        texts = [item.text for item in items]
        if any(a == b and a in "+-" for a, b in pairwise(texts)):
            for text in texts:
                self._variables.pop(text, None)
            target = [item for item in items if item.text not in "+-"]
            if target and target[0].text in self._structs and field_named(target[-1].text):
                self._set_member(target, [Token(spelled(items), items[0].line)], "=")
        elif len(items) > 1 and texts[-1] == "(" and items[-2].is_word and not _is_vulkan(texts[-2]):
            for argument in map(spelled, split(items[-1].inner or [], ",")):
                known = self._variables.get(name := argument.removeprefix("&mut ").removeprefix("&"))
                if known and (name != argument or spelled(known.tokens) in _NOTHING):
                    del self._variables[name]

    def _helper(self, name: Token, arguments: list[Tokens]) -> None:
        """Follows `memset` and `swap`. Any other function that is given a barrier may change it."""
        word = folded(name.text)
        if word == "swap" and len(arguments) == 2 and all(arguments):
            one, other = (self._value(argument, name.line).tokens for argument in arguments)
            self._assign(arguments[0], "=", other)
            self._assign(arguments[1], "=", one)
            return
        is_known = field_named(word) or type_named(name.text) or word in (*_APPENDS, *_BRANCHES, "fromref")
        if is_known or _BARRIER_CALL.fullmatch(word) or _EVENT_CALL.fullmatch(word) or _LENGTH.search(word):
            return
        for argument in arguments:
            given = self._structs.get(spelled(argument).removeprefix("&mut ").removeprefix("&"), [])
            if word == "memset":
                for struct in given:
                    struct.fields.clear()
            elif any(struct.is_barrier or "Barrier" in (struct.type or "") for struct in given):
                self.remarks.append(
                    f"Line {name.line}: whatever `{name.text:.80}` does with `{spelled(argument):.80}` "
                    "is left out."
                )

    def _assign(self, left: Tokens, operator: str, right: Tokens) -> None:
        if left and left[0].text == "let":
            typed = list(split([item for item in left if item.text not in _KEYWORDS], ":")) or [[]]
            head, target = typed[-1] if len(typed) > 1 else left[:1], typed[0]
        else:
            head, target = trailing_name(left)
        if not target or not self._set_member(target, right, operator):
            self._define(head, target, operator, right)

    def _set_member(self, target: Tokens, items: Tokens, operator: str) -> bool:
        name = field_named(target[-1].text)
        if len(target) < 3 or target[-2].text != ".":
            return False
        if not name:
            known = self._structs.get(spelled(target[:-2]))
            type = (known and known[0].type) or ""
            # Scopes are not followed, so the name may stand for something else by now.
            if "Barrier" in type and suggestion(target[-1].text, MEMBERS[type]):
                raise _no_field(type, target[-1])
            return False
        owner = (
            target[:-4] if len(target) > 4 and folded(target[-3].text) == "subresourcerange" else target[:-2]
        )
        self._set_as(self._owner(owner), target[-1].text, items, target[-1].line, operator)
        return True

    def _owner(self, name: Tokens) -> Struct:
        key = spelled(name)
        if key.endswith(".back()") and (listed := self._structs.get(spelled(name[:-3]))):
            return listed[-1]
        if not self._structs.get(key):
            array = self._structs.setdefault(spelled(name[:-1]), []) if name[-1].text == "[" else []
            index = spelled(name[-1].inner or [])
            declared = array[0].type if array else None
            if array and not index.isdecimal():
                self.remarks.append(
                    f"Line {name[0].line}: which element `{key:.80}` is depends on its index. "
                    "It is taken for one more at the end."
                )
            if not (index.isdecimal() and len(index) < 6 and int(index) < len(array)):
                array.append(self._new(name[0].line, declared))
                index = "-1"
            self._structs[key] = [array[int(index)]]
        return self._structs[key][0]

    def _define(self, head: Tokens, target: Tokens, operator: str, right: Tokens) -> None:
        declares = any(item.is_word and item.text not in _BRANCHES for item in head[-3:]) and head[
            -1
        ].text not in ("(", ":")
        type = next(
            (found for word in re.findall(r"[\w:]+", spelled(head)) if (found := type_named(word))), None
        )
        structs = self._expression(right, type)
        if not target:
            return
        line, name = target[0].line, spelled(target[:1] if declares else target)
        held = [] if declares or self._is_ash or len(target) > 1 else self._structs.get(name, [])
        is_overwritten = len(held) == 1 and held[0].type is not None and spelled(right[:1]) != "&"
        if is_overwritten and not structs:
            type = held[0].type
        if type and not structs:  # made by a helper
            structs = [self._new(line, type)]
            structs[0].open_ended = spelled(right) not in ("{}", "{0}")
        is_name = len(right) <= 2 and bool(right) and right[0].is_word and right[-1].text not in "{("
        is_set = len(right) > 2 and right[0].text in self._structs and right[2].text.startswith("set")
        is_alias = bool(head) and head[-1].text in ("&", "&&", "*")
        if structs and (is_name or is_set) and not is_alias:
            self._count(line, len(structs))
            self._copied.update(structs)
            structs = [struct.copy() for struct in structs]
        if is_overwritten and len(structs) == 1:  # in place, for whatever points to it
            self._unused.pop(structs[0], None)
            vars(held[0]).update(vars(structs[0].copy()), type=structs[0].type or held[0].type)
            self._unused[held[0]] = None
            self._copied.discard(held[0])
        elif structs:
            self._bind(name, structs)
            if len(target) > 1 and target[-1].text == "[" and not declares:
                self._structs.setdefault(spelled(target[:-1]), []).extend(structs)
        elif len(target) == 1:
            value = self._assigned(
                None if declares else self._variables.get(name), operator, self._value(right, line)
            )
            text = spelled(value.tokens)
            is_huge = len(text) > 20 * _LONGEST_VALUE or sum(map(text.count, "([{")) > 32
            self._variables[name] = Value.of(name, line) if is_huge else value

    def _bind(self, name: str, structs: list[Struct]) -> None:
        for key in [key for key in self._structs if key.startswith(name + "[")]:
            del self._structs[key]
        self._structs[name] = structs

    def _construct(self, group: Token, type: str | None) -> list[Struct]:
        """An initialiser or a constructor's arguments: of one structure, or of an array of them."""
        inner = group.inner or []
        parts = [part for part in clauses(inner) if part]
        if (
            parts
            and len(parts[0]) == 1
            and "STRUCTURE_TYPE" in parts[0][0].text
            and type_named(parts[0][0].text)
        ):
            type = type_named(parts[0][0].text)
            parts = parts[2:]
        elif not type or (parts and self._holds_structs(parts[0])):
            found = self._elements(inner, type)
            for struct in found[-1:]:
                struct.cut_off |= not group.closed
            return found
        assert type
        struct = self._new(group.line, type)
        struct.cut_off = not group.closed
        if any(starts_field(part, 0) or part[0].text == ".." for part in parts):
            self.block(inner, struct)
            return [struct]
        names = MEMBERS[type]
        if (
            type == "DependencyInfo"
            and len(parts) <= 5
            and not (len(parts) > 1 and parts[1][0].text.isdecimal())
        ):
            names = ("dependencyFlags", *LISTS)
        for name, part in zip(names, parts if spelled(inner) != "0" else [], strict=False):
            self._set(struct, name, part, part[0].line)
        return [struct]

    def _holds_structs(self, first: Tokens) -> bool:
        head = first[0]
        if head.text == "{":
            return bool(head.inner) and (
                len(head.inner or []) > 1 or not (head.inner or [])[0].text.isdecimal()
            )
        return (head.is_word and bool(type_named(head.text))) or bool(self._structs.get(head.text))

    def _expression(self, items: Tokens, element: str | None = None) -> list[Struct]:
        """The structures that the tokens make or name, with any setters applied and any call noted."""
        found: list[Struct] = []
        at = 0
        while at < len(items):
            item, following = items[at], items[at + 1] if at + 1 < len(items) else None
            arguments = following if following and following.text == "(" else None
            word = folded(item.text)
            is_method = at > 0 and items[at - 1].text == "."
            if item.inner is not None:
                if item.text == "{":
                    cast = items[at - 1].inner or [] if at and items[at - 1].text == "(" else []
                    literal = type_named(cast[0].text) if len(cast) == 1 and cast[0].is_word else None
                    found += self._construct(item, literal or element)
                elif item.text == "[":
                    found += self._elements(item.inner, element)
                else:
                    found += self.block(item.inner, None, element)
            elif arguments and (call := _BARRIER_CALL.fullmatch(word)):
                self._call(arguments, sync2=bool(call[1]))
                at += 1
            elif arguments and _EVENT_CALL.fullmatch(word):
                self._events(arguments)
                at += 1
            elif arguments and is_method and field_named(item.text) and (arguments.inner or word != "size"):
                if not found:
                    found = [self._owner(items[max(0, at - 9) : at - 1]) if at > 1 else self._new(item.line)]
                elif self._is_ash:  # its builders work by value
                    self._unused.pop(found[-1], None)
                    found[-1] = found[-1].copy()
                parts = list(split(arguments.inner or [], ","))
                self._set_as(found[-1], item.text, parts[-1] if parts else [], item.line)
                found[-1].cut_off |= not arguments.closed
                at += 1
            elif arguments and is_method and word in _APPENDS:
                owner = spelled(trailing_name(items[max(0, at - 9) : at - 1])[1])
                added = self._expression([arguments])
                if not added and owner in self._structs:
                    added = [self._hidden(item.line) if arguments.inner else self._new(item.line)]
                self._count(item.line, len(added))
                for struct in added:
                    self._unused.pop(struct, None)
                found = [struct.copy() for struct in added]
                if found:
                    self._structs.setdefault(owner, []).extend(found)
                self._unused.update(dict.fromkeys(found))
                at += 1
            elif arguments and is_method and word in ("back", "clear", "popback", "pop"):
                listed = self._structs.get(spelled(trailing_name(items[max(0, at - 9) : at - 1])[1]), [])
                found = listed[-1:] if word == "back" else []
                if word != "back":
                    del listed[0 if word == "clear" else -1 :]
                at += 1
            elif item.is_word and (type := type_named(item.text)):
                at, made = self._typed(items, at, type)
                found += made
            elif item.is_word and not is_method:
                at, named = self._named(items, at)
                found += named
                element = None if at + 1 < len(items) and items[at + 1].text == "(" and not named else element
            at += 1
        self._count(items[0].line if items else 0, len(found) // 8)
        return found

    def _typed(self, items: Tokens, at: int, type: str) -> tuple[int, list[Struct]]:
        """`Type{...}`, `Type name(...)`, `vector<Type> name` or `Type name[2]`. Returns where it ends."""
        name, is_list = None, False
        while at + 1 < len(items) and items[at + 1].text not in ("{", "(", "."):
            at += 1
            is_list |= items[at].text in (">", "[")
            name = items[at].text if items[at].is_word else name
        group = items[at + 1] if at + 1 < len(items) and items[at + 1].inner is not None else None
        if group and (group.inner or not is_list):
            made = self._construct(group, type)
        else:
            made = [self._new(items[at].line, type)] if name and not is_list else []
        if name:
            self.declared.add(name)
            self._bind(name, made)
        return at + bool(group), made

    def _named(self, items: Tokens, at: int) -> tuple[int, list[Struct]]:
        """The longest of `a`, `a.b` and `a.b[1]` that is known."""
        for end in range(min(len(items), at + 8), at, -1):
            name = items[at:end]
            if name[-1].text == "[" and self._structs.get(spelled(name[:-1])):
                return end - 1, [self._owner(name)]
            if all(item.text not in "({" for item in name) and spelled(name) in self._structs:
                return end - 1, self._structs[spelled(name)]
        return at, []

    def _arguments(self, group: Token) -> list[Tokens]:
        if not group.closed:
            raise Problem(group.line, "the call is cut off: its closing bracket is missing.")
        return list(split(group.inner or [], ","))

    def _events(self, group: Token) -> None:
        self.event_lines.append(group.line)
        for struct in self.block(group.inner or []):
            for taken in (struct, *(inner for listed in struct.listed.values() for inner in listed)):
                self._unused.pop(taken, None)

    def _call(self, group: Token, sync2: bool) -> None:
        parts = self._arguments(group)
        if sync2:
            info = next(iter(self._expression(parts[-1], "DependencyInfo") if parts else []), None)
            if info is None and len(parts) > 1:  # a dispatcher may follow
                info = next(iter(self._expression(parts[-2], "DependencyInfo")), None)
            if info is None:
                info = Struct(group.line, fields={LISTS[0]: Value(parts[-1] if parts else [], group.line)})
            stages = None
        else:
            names = {6: LISTS, 7: LISTS, 9: COUNTED_LISTS, 10: COUNTED_LISTS}.get(len(parts))
            if names is None:
                raise Problem(
                    group.line, f"vkCmdPipelineBarrier has 10 arguments, but this call has {len(parts)}."
                )
            info, parts = Struct(group.line), parts[-len(names) - 3 :]
            for name, part in zip(("dependencyFlags", *names), parts[2:], strict=True):
                self._set(info, name, part, group.line)
            stages = (self._value(parts[0], group.line), self._value(parts[1], group.line))
        barriers = self._barriers_of(info)
        self._count(group.line, len(barriers))
        for struct in (info, *barriers):
            self._unused.pop(struct, None)
        copies = [struct.copy() for struct in barriers]
        self.calls.append(Call(group.line, copies, stages, info.fields.get("dependencyFlags")))

    def _barriers_of(self, info: Struct) -> list[Struct]:
        found: list[Struct] = []
        for count_name, name in zip(COUNTS, LISTS, strict=True):
            value = info.fields.get(name)
            count = spelled(info.fields[count_name].tokens).rstrip("uU") if count_name in info.fields else ""
            is_whole = info.type is not None and not info.open_ended  # so what it omits is zero
            if value is None or spelled(value.tokens) in _NOTHING:
                if count.isdecimal() and count != "0" and (value or is_whole):
                    raise Problem(
                        info.fields[count_name].line, f"{count_name} is {count}, but {name} is null."
                    )
                continue
            if count == "0":
                continue
            if not count and is_whole and name in info.uncounted:
                raise Problem(
                    value.line, f"{count_name} is not set. It is then 0, and the call ignores {name}."
                )
            if count and not count.isdecimal() and not _LENGTH.search(count):
                self.remarks.append(
                    f"Line {value.line}: {count_name} depends on `{count:.80}`. "
                    "The call is taken to have every barrier in its list."
                )
            vector = self._structs.get(spelled(value.tokens).removesuffix(".data()"))
            listed = vector if value.tokens[-1:] and value.tokens[-1].text == "(" else None  # as it is now
            listed = listed or info.listed.get(name) or self._expression(value.tokens)
            if not listed:  # a fragment: the fields are there, but not the line that names the structure
                listed = [struct for struct in self._unused if struct.is_barrier and struct not in found]
            if not listed:
                cause = f"the call's barriers are in `{spelled(value.tokens):.80}`, which the paste lacks."
                raise Problem(value.line, cause)
            if count.isdecimal() and len(count) < 9:
                if int(count) > len(listed):
                    listed = next(
                        (s for s in self._structs.values() if len(s) > 1 and listed[0] in s), listed
                    )
                if int(count) > len(listed):
                    raise Problem(
                        value.line, f"the call takes {count} barriers, but the paste shows {len(listed)}."
                    )
                listed = listed[: int(count)]
            found += listed
        return found


def read_code(text: str, is_ash: bool, tell: Callable[[str], None]) -> tuple[list[Call], list[int]]:
    """The calls, and the lines of event calls, whose barriers are passed over."""
    text, directives = plain_code(text)
    reader, items = _Reader(directives, is_ash), tokens(text)
    try:
        reader.block(items)
    except RecursionError:
        raise Problem(1, "its variables are defined through each other too deeply.") from None
    calls = reader.finish()
    for remark in (*reader.remarks, *unread.remarks(items, directives, reader.declared)):
        tell(remark)
    return calls, reader.event_lines
