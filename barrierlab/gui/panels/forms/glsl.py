"""The GLSL that a path's steps name. Typing in a file's shader gives the path its own copy."""

from functools import partial
from itertools import count

from PySide6.QtWidgets import QHBoxLayout, QVBoxLayout

from barrierlab.errors import BadInput
from barrierlab.gui.panels.forms import own_shaders
from barrierlab.gui.panels.forms.name_field import NameField
from barrierlab.gui.panels.forms.typing_delay import TypingDelay
from barrierlab.gui.panels.panel import Panel
from barrierlab.gui.state.lab import Lab
from barrierlab.gui.widgets.code_editor import CodeEditor
from barrierlab.gui.widgets.common import Combo, add_button
from barrierlab.gui.widgets.labels import PlainLabel, tool_button
from barrierlab.gui.widgets.theme import Tone


class GlslPage(Panel):
    def __init__(self, lab: Lab) -> None:
        super().__init__(lab)
        self.chosen: str | None = None
        self.choice = Combo("Shader", 8)
        self.choice.textActivated.connect(self._choose)
        kinds = ((title, partial(self._add, suffix)) for suffix, title in own_shaders.STAGES.items())
        self.new = add_button("New", "Write a shader of your own", kinds)
        self.delete = tool_button("trash-can-outline", "Delete the path's own copy", self._delete, "Delete")
        self.name = NameField()
        self.name.box.editingFinished.connect(self._rename)
        self._note = PlainLabel(tone=Tone.MUTED, wrap=True)
        self.editor = CodeEditor("glsl")
        self.editor.setAccessibleName("GLSL")
        self._typing = TypingDelay(lab, self.editor, self._enter)
        bar = QHBoxLayout()
        bar.addWidget(self.choice, 1)
        bar.addWidget(self.new)
        bar.addWidget(self.delete)
        column = QVBoxLayout(self)
        column.setContentsMargins(6, 4, 6, 4)
        column.setSpacing(3)
        column.addLayout(bar)
        column.addWidget(self.name)
        column.addWidget(self._note)
        column.addWidget(self.editor, 1)
        lab.drafters.append(self)
        lab.document.replaced.connect(lambda: self.name.show_name(None))
        lab.document.changed.connect(self.name.forget_refusal)
        self.follow(lab.document.changed)

    @property
    def draft(self) -> str | None:
        return self.name.typed if self.chosen in self.lab.path.shaders else None

    def flush(self) -> None:
        if self.draft is not None:
            self._rename()

    def refresh(self) -> None:
        path = self.lab.path
        used = own_shaders.named_by_steps(path)
        names = list(dict.fromkeys([*path.shaders, *used]))
        if self.chosen not in names and self._typing.draft is None:
            self.chosen = next(iter(names), None)
        self.choice.clear()
        self.choice.addItems(names)
        self.choice.setCurrentText(self.chosen or "")
        own = self.chosen in path.shaders
        self.name.show_name(self.chosen)
        self.name.setVisible(own)
        self.delete.setEnabled(own)
        self.editor.setEnabled(self.chosen is not None)
        text, note = (
            self._source(self.chosen)
            if self.chosen
            else ("", "Every shader is generated from its step's uses.")
        )
        if own and self.chosen not in used:
            note = "No step uses it yet. Choose it as the Shader of a dispatch or a draw."
        self._note.show_text(note)
        self._typing.show(text)

    def _source(self, name: str) -> tuple[str, str]:
        """The GLSL, and a note on it."""
        path = self.lab.path
        if name in path.shaders:
            return path.shaders[name], "It is saved in the path file. Its accesses must equal the step's."
        try:
            text = own_shaders.file_text(path, name)
        except BadInput as error:
            return "", str(error)
        if text is None:
            return "", "No file has this name. Type its GLSL here."
        return text, "It comes from a file. Type here, and the path gets its own copy."

    def _enter(self, text: str) -> bool:
        name = str(self.chosen)
        return self.lab.edit(f"Edit {name}", lambda p: own_shaders.with_shader(p, name, text), ("glsl", name))

    def _choose(self, name: str) -> None:
        self._typing.flush()
        if self._typing.draft is None:
            self.chosen = name
        self.refresh()

    def _add(self, suffix: str) -> None:
        taken = {*self.lab.path.shaders, *own_shaders.named_by_steps(self.lab.path)}
        name = next(name for n in count(1) if (name := f"own{n}{suffix}") not in taken)
        if self.lab.edit(
            f"Add {name}", lambda p: own_shaders.with_shader(p, name, own_shaders.template(suffix))
        ):
            self._choose(name)
            self.editor.setFocus()

    def _delete(self) -> None:
        self._typing.flush()
        name = str(self.chosen)
        try:
            self.lab.document.apply(f"Delete {name}", own_shaders.without_shader(self.lab.path, name))
        except BadInput as error:
            self.name.refuse(str(error))

    def _rename(self) -> None:
        self._typing.flush()
        old, new, path = str(self.chosen), self.name.box.text().strip(), self.lab.path
        if old not in path.shaders or new == old:
            self.name.box.setText(self.name.name or "")
            return
        try:
            renamed = own_shaders.with_shader_renamed(path, old, new)
            self.lab.document.apply(f"Rename {old}", renamed)
        except BadInput as error:
            self.name.refuse(str(error))
        else:
            self.name.show_name(None)
            self._choose(list(renamed.shaders)[list(path.shaders).index(old)])
