"""The storm's part that opens, saves, recovers and changes files from outside.

Its oracle knows only the files' text and the questions that were asked. No version of a file is
replaced unless the window started from it or the user agreed, and no edit goes without a question.
Edits to a preset need no question: they stay on disk until a window that opened them has moved on from them.
"""

import json
import os
from collections import Counter

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QApplication, QMessageBox, QWidget

from barrierlab.gui.state.lab import Lab
from barrierlab.path.reader import parse
from barrierlab.path.writer import dumps
from tests.support import preset

_ANSWERS = {"Save": 4, "Discard": 2, "Cancel": 1, "Save As…": 1}
_PRESETS = ("ok", "stage_miss")


class FileStorm:
    def __init__(self, window, random, folder):
        self.window, self.lab, self.random = window, window.lab, random
        self.files = [folder.resolve() / name for name in ("a.toml", "b.toml")]
        self.seen = Counter()  # what has happened, so that a test can tell that it covered each
        self._serial = 0
        self._disk = {}
        self._base = None  # the file and the text that the open path descends from
        self._safe = self.lab.path  # the path that a file or a preset holds
        self._agreed, self._answers, self._recovering = set(), [], False
        self._broken = []  # Qt would swallow an assertion in a slot
        self._other = Lab(QWidget(window), self.lab.home)  # a second window's state
        self._other.open_preset(_PRESETS[0])
        self._kept = set()  # the texts of the edited presets that were left
        self._origins = {}  # by lab: the text that its open path started as
        for file in self.files:
            self._write_outside(file)
        self.lab.ask_save_file = self._choose_file
        self.lab.document.saved.connect(self._saved)
        self.lab.document.replaced.connect(self._replaced)
        self._answering = QTimer(window, interval=1)
        self._answering.timeout.connect(self._answer)

    def act(self, chosen=None, presets=True):
        acts = {self.edit: 5, self.reopen: 4, self.save: 4, self.save_as: 1, self.outside: 3, self.recover: 2}
        acts |= {self.open_preset: 5, self.revert: 1, self.quit: 1, self.other_window: 2} if presets else {}
        self._agreed, self._answers = set(), []
        self._answering.start()
        (chosen or self.random.choices(list(acts), list(acts.values()))[0])()
        self._answer()
        self._answering.stop()
        assert not self._broken
        assert {file: _text(file) for file in self.files} == self._disk
        assert self._kept <= self._kept_on_disk()

    def _kept_on_disk(self):
        return {file.read_text() for file in (self.lab.home / "edited").glob("*.toml")}

    def _leave(self, lab, leave):
        """Calls `leave`, which takes the open path away unless a question is cancelled."""
        document, text, opened = lab.document, dumps(lab.path), lab.document.opened
        name, revision = document.file is None and document.preset, document.revision
        leave()
        if name and not {"Save", "Discard", "Cancel"} & set(self._answers):
            self._kept.discard(self._origins.get(lab))
            if text != dumps(opened):
                self._kept.add(text)
                assert text in self._kept_on_disk()
                self.seen["left an edited preset"] += 1
            self._origins[lab] = text
        if document.revision != revision:
            self._origins[lab] = dumps(lab.path)

    def open_preset(self, name=None):
        name, from_preset = name or self.random.choice(_PRESETS), self.lab.document.is_preset
        self._leave(self.lab, lambda: self.lab.open_preset(name))
        assert not (from_preset and self._answers)
        if self.lab.document.is_preset and any((self.lab.home / "edited").glob(f"{name}.*.toml")):
            assert dumps(self.lab.path) in self._kept_on_disk() and self.lab.document.is_edited_preset
            self.seen["came back to edits"] += 1

    def revert(self):
        self.lab.actions["revert"].trigger()

    def quit(self):
        """What closing the window does first. The work goes on, as when a file then fails to open."""
        if self.lab.document.is_preset:
            self._leave(self.lab, self.lab.may_discard)
            assert not self._answers

    def other_window(self):
        """Half of the time both windows open the same edits, and each goes on from them."""
        name = self.random.choice(_PRESETS)
        self._leave(self._other, lambda: self._other.open_preset(name))
        if self.random.random() < 0.5:
            self.open_preset(name)
            same = self._other.document.dirty and dumps(self.lab.path) == dumps(self._other.path)
            self.seen["two windows on the same edits"] += same
            self.edit()
        self._serial += 1
        self._other.edit("Retitle", lambda path: path.but(title=f"other {self._serial}"))

    def edit(self):
        self._serial += 1
        self.lab.edit("Retitle", lambda path: path.but(title=f"edit {self._serial}"))

    def reopen(self):
        file, before = self.random.choice(self.files), self.lab.path
        same, unsaved = file == self.lab.document.file, before is not self._safe
        opened, is_preset = self.lab.document.opened, self.lab.document.is_preset
        if not file.exists():
            self.lab.open_file(file)
            return
        self._leave(self.lab, lambda: self.lab.open_file(file))
        if unsaved and not is_preset and self.lab.document.opened is not opened:
            assert "Discard" in self._answers or dumps(before) in self._disk.values()
            self.seen["reopened after Save"] += same and self._answers == ["Save"]

    def save(self):
        self.lab.actions["save"].trigger()

    def save_as(self):
        self.lab.actions["save-as"].trigger()

    def outside(self):
        file = self.lab.document.file or self.random.choice(self.files)
        if self.random.random() < 0.15:
            file.unlink(missing_ok=True)
            self._disk[file] = None
        else:
            self._write_outside(file)

    def recover(self):
        """As if the lab had been killed and started again, with the file perhaps changed before or after."""
        self.edit()
        autosave, work, changed = self.window.autosave, dumps(self.lab.path), self.random.randrange(3)
        if changed == 1:
            self.outside()
        assert autosave.write_now()
        head, _, text = autosave.copy.read_text().partition("\n")
        if self.random.random() < 0.3:  # as the first release wrote it
            origin = json.loads(head[1:])
            head = "# " + json.dumps({key: origin[key] for key in ("file", "preset", "folder", "typed")})
        autosave.copy.with_name("left.toml").write_text(f"{head}\n{text}")
        if changed == 2:
            self.outside()
        base, self._recovering = self._base, True
        self.lab.document.replace(preset("ok"), preset="ok")
        assert autosave.offer()
        self._base, self._safe, self._recovering = base, None, False
        assert dumps(self.lab.path) == work
        if self.random.random() < 0.5:
            self.seen["saved after a change and a recovery"] += changed == 1 and base is not None
            self.save()

    def _write_outside(self, file):
        """Half of the time the file keeps its timestamp, as after `cp -p` or a quick second write."""
        self._serial += 1
        old = file.stat() if file.exists() else None
        self._disk[file] = dumps(preset("ok").but(title=f"outside {self._serial:06}"))
        file.write_text(self._disk[file])
        if old and self.random.random() < 0.5:
            os.utime(file, ns=(old.st_atime_ns, old.st_mtime_ns))

    def _choose_file(self, title, name):
        """The file dialog's "Replace?" tells of another file, but not of a change to the open one."""
        file = self.random.choice(self.files)
        if file != self.lab.document.file:
            self._agreed.add(file)
        return file

    def _answer(self):
        box = QApplication.activeModalWidget()
        if not isinstance(box, QMessageBox):
            return
        buttons = {button.text().replace("&", ""): button for button in box.buttons()}
        offered = [text for text in _ANSWERS if text in buttons]
        if "Recover" in buttons or not offered:
            answer = "Recover" if offered else "OK"
        else:
            answer = self.random.choices(offered, [_ANSWERS[text] for text in offered])[0]
        if "Save over that?" in box.text() and answer == "Save":
            self._agreed.add(self.lab.document.file)
            self.seen["agreed to overwrite"] += 1
        self._answers.append(answer)
        buttons[answer].click()

    def _saved(self):
        file = self.lab.document.file
        old, new = self._disk[file], _text(file)
        if old is not None and (file, old) != self._base and file not in self._agreed:
            self._broken.append(f"{parse(old).title!r} in {file.name} was overwritten without a question")
        if new != dumps(self.lab.path):
            self._broken.append(f"{file.name} does not hold what was saved")
        self._kept.discard(self._origins.pop(self.lab, None))  # the file holds what came of it
        self._disk[file], self._base, self._safe = new, (file, new), self.lab.path

    def _replaced(self):
        file = self.lab.document.file
        self._base, self._safe = file and (file, dumps(self.lab.path)), self.lab.path
        if file and not self._recovering and dumps(self.lab.path) != self._disk[file]:
            self._broken.append(f"the window shows other content than {file.name} holds")


def _text(file):
    return file.read_text() if file.exists() else None
