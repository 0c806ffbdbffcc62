"""Reads all that is stored under a folder, to be searched for what must not be there."""


def stored_bytes(folder, *, but=()):
    files = [path for path in folder.rglob("*") if path.is_file() and path.name not in but]
    assert files
    return b"\n".join(path.read_bytes() for path in files)
