"""Someone who works at random, in several editors at once."""

from dataclasses import dataclass

from tests.lsp.soak import repository
from tests.lsp.soak.clients import position
from tests.lsp.soak.edits import Edit, random_edit, random_offset
from tests.lsp.soak.questions import questions
from tests.lsp.soak.repository import read, write

_MOST_OPEN = 6
_CREATED, _CHANGED, _DELETED = 1, 2, 3


@dataclass
class Buffer:
    text: str
    version: int = 1


class Author:
    def __init__(self, random, root, encoding, clients):
        self._random, self._root, self._encoding, self._clients = random, root, encoding, clients
        self._originals = self._on_disk = self._read_all()
        self.buffers = {}
        # What was done, for the report of a failure.
        self.history = []

    def act(self):
        weights = {
            self._type: 24,
            self._ask: 24,
            self._open: 8,
            self._close: 4,
            self._save: 3,
            self._undo_all: 8,
            self._edit_on_disk: 5,
            self._restore_on_disk: 6,
            self._create: 2,
            self._delete: 2,
            self._rename: 2,
            self._rename_folder: 0.5,
            self._restore_project: 2,
            self.switch_branch: 1.5,
        }
        self._random.choices(list(weights), list(weights.values()))[0]()

    def _open(self):
        if len(self.buffers) == _MOST_OPEN:
            self._close()
        if path := self._pick(self._on_disk.keys() - self.buffers.keys()):
            self._note("open", path)
            self.buffers[path] = Buffer(self._on_disk[path])
            for client in self._clients:
                client.open(path, self._on_disk[path])

    def _close(self):
        if path := self._pick(self.buffers):
            self._note("close", path)
            del self.buffers[path]
            for client in self._clients:
                client.close(path)

    def _type(self):
        if path := self._pick(self.buffers):
            self._edit(path, self._random_edit(path, self.buffers[path].text))

    def _undo_all(self):
        if path := self._pick(self.buffers.keys() & self._originals.keys()):
            self._note("undo all in", path)
            self._replace_text(path, self._originals[path])

    def _save(self):
        if path := self._pick(self.buffers):
            self._note("save", path)
            write(path, self.buffers[path].text)
            for client in self._clients:
                client.notify("textDocument/didSave", {"textDocument": {"uri": path.as_uri()}})
            self._disk_changed()

    def _ask(self):
        # It may be about a file that is closed, or gone.
        path = self._pick(self.buffers if self.buffers and self._random.random() < 0.8 else self._originals)
        text = self.buffers[path].text if path in self.buffers else self._originals[path]
        offsets = sorted(random_offset(self._random, text) for _ in range(2))
        start, end = (position(text, offset, self._encoding) for offset in offsets)
        method, params = self._random.choice(questions(path.as_uri(), start, end))
        is_cancelled = self._random.random() < 0.3
        self._note("cancel" if is_cancelled else "ask", params.get("command", method), path, start, end)
        for client in self._clients:
            number = client.request(method, params)
            if is_cancelled:
                client.notify("$/cancelRequest", {"id": number})

    def _edit_on_disk(self):
        if path := self._pick(self._on_disk):
            edit = self._random_edit(path, self._on_disk[path])
            self._note("edit on disk", path, edit)
            write(path, edit.applied(self._on_disk[path]))
            self._disk_changed()

    def _restore_on_disk(self):
        if path := self._pick(one for one, text in self._originals.items() if self._on_disk.get(one) != text):
            self._note("restore on disk", path)
            write(path, self._originals[path])
            self._disk_changed()

    def _restore_project(self):
        """Mistakes would otherwise pile up until no program compiles."""
        project = self._root / self._pick(self._originals).relative_to(self._root).parts[0]
        self._note("restore", project)
        for path in sorted(self._on_disk.keys() | self._originals.keys()):
            if project in path.parents and path not in self._originals:
                path.unlink()
            elif project in path.parents and self._on_disk.get(path) != self._originals[path]:
                write(path, self._originals[path])
        self._disk_changed()

    def _create(self):
        model = self._pick(self._originals)
        path = self._other_name(model)
        self._note("copy", model, "to", path)
        write(path, self._originals[model].replace(f".{model.stem}\n", f".{path.stem}\n", 1))
        self._disk_changed()

    def _delete(self):
        if path := self._pick(self._on_disk):
            self._note("delete", path)
            path.unlink()
            self._disk_changed()

    def _rename(self):
        if path := self._pick(self._on_disk):
            self._move(path, self._other_name(path))

    def _rename_folder(self):
        if folder := self._pick({path.parent for path in self._on_disk if path.parent.parent != self._root}):
            name = folder.name.removesuffix("_old") if folder.name.endswith("_old") else f"{folder.name}_old"
            if not folder.with_name(name).exists():
                self._move(folder, folder.with_name(name))

    def switch_branch(self):
        self._note("switch branch")
        repository.switch_branch(self._root)
        self._disk_changed()

    def _move(self, old, new):
        self._note("rename", old, "to", new)
        old.replace(new)
        for client in self._clients:
            if client.watches:
                moved = {"oldUri": old.as_uri(), "newUri": new.as_uri()}
                client.notify("workspace/didRenameFiles", {"files": [moved]})
        self._disk_changed()

    def _disk_changed(self):
        """As editors do, it reports the changes if it watches, and reloads the buffers that had no edits."""
        before, now = self._on_disk, self._read_all()
        self._on_disk = now
        changed = [path for path in sorted(before | now) if before.get(path) != now.get(path)]
        kinds = {
            path: _DELETED if path not in now else _CHANGED if path in before else _CREATED
            for path in changed
        }
        events = [{"uri": path.as_uri(), "type": kind} for path, kind in kinds.items()]
        for client in self._clients:
            if client.watches:
                client.notify("workspace/didChangeWatchedFiles", {"changes": events})
        for path in changed:
            if path in now and path in self.buffers and self.buffers[path].text == before.get(path):
                self._replace_text(path, now[path])

    def _edit(self, path, edit):
        self._note("edit", path, edit)
        text = self.buffers[path].text
        start, end = (position(text, offset, self._encoding) for offset in (edit.start, edit.end))
        self._change(path, edit, {"range": {"start": start, "end": end}, "text": edit.text})

    def _replace_text(self, path, text):
        self._change(path, Edit(0, len(self.buffers[path].text), text), {"text": text})

    def _change(self, path, edit, change):
        buffer = self.buffers[path]
        buffer.text, buffer.version = edit.applied(buffer.text), buffer.version + 1
        for client in self._clients:
            client.change(path, buffer.version, change)

    def _random_edit(self, path, text):
        return random_edit(self._random, text, is_json=path.suffix == ".json")

    def _other_name(self, path):
        if path.suffix == ".json":
            return path.with_name(f"other-{path.name.removeprefix('other-')}")
        return path.with_stem(f"m{self._random.randint(0, repository.CHAIN_LENGTH)}")

    def _pick(self, paths):
        return self._random.choice(choices) if (choices := sorted(paths)) else None

    def _read_all(self):
        return {path: read(path) for path in repository.files_in(self._root)}

    def _note(self, *words):
        self.history.append(" ".join(map(str, words)).replace(f"{self._root}/", ""))
