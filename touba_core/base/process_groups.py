"""Finds and signals a process together with all that it has started.

The guard process imports this module, so it uses only the standard library, and little of that.
"""

from __future__ import annotations

import os
import resource
import sys
from contextlib import suppress

# Linux has not enforced RLIMIT_LOCKS since 2.4.25, but every process still inherits it.
_RLIMIT_LOCKS = 10


def signal_group(group: int, number: int) -> None:
    """A group that has ended is no error. For one of zombies alone, macOS denies permission."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


class ProcessTree:
    """The leader of a session and its descendants.

    A descendant can leave the process group and lose its parent, as a daemon does. On Linux it is found all
    the same by the tree's `tag`, a random number that it has inherited as an unused resource limit. An
    environment variable would not do, because a handler's environment is fixed by its binding. Elsewhere the
    tag is 0, and the tree is the process group.
    """

    def __init__(self, leader: int, tag: int = 0) -> None:
        self.leader = leader
        self.tag = tag

    @classmethod
    def tagged(cls, leader: int) -> ProcessTree:
        """Tags a process that has just started, and the children that it has already."""
        # It is exact as a JSON number, and far above any limit that a person would set.
        tag = 1 << 48 | int.from_bytes(os.urandom(6))
        return cls(leader, tag if _set_tag(leader, tag) else 0)

    def tagged_members(self) -> list[int]:
        """The live processes that carry the tag. A reused process id cannot put a stranger among them."""
        if not self.tag:
            return []
        return [pid for pid in _all_pids() if _tag_of(pid) == self.tag and not _is_zombie(pid)]

    def is_leader_alive(self) -> bool:
        return _group_of(self.leader) == self.leader and not _is_zombie(self.leader)

    def is_alive(self) -> bool:
        return bool(self.tagged_members()) or self._is_group_alive()

    def _is_group_alive(self) -> bool:
        try:
            os.killpg(self.leader, 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            return sys.platform == "linux"
        pids = _all_pids()
        return not pids or any(_group_of(pid) == self.leader and not _is_zombie(pid) for pid in pids)

    def signal(self, number: int) -> None:
        signal_group(self.leader, number)
        for pid in self.tagged_members():
            if _group_of(pid) != self.leader:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, number)


def _all_pids() -> list[int]:
    """Empty on a system that has no `/proc`."""
    with suppress(OSError):
        return [int(name) for name in os.listdir("/proc") if name.isdecimal()]
    return []


def _is_zombie(pid: int) -> bool:
    # In a container, nothing may ever reap an orphan that has ended.
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b") ")[2].startswith(b"Z")
    return False


def _group_of(pid: int) -> int | None:
    with suppress(OSError):
        return os.getpgid(pid)
    return None


def _tag_of(pid: int) -> int | None:
    if sys.platform == "linux":
        with suppress(OSError):
            return resource.prlimit(pid, _RLIMIT_LOCKS)[0]
    return None


def _set_tag(pid: int, tag: int) -> bool:
    if sys.platform != "linux":
        return False
    try:
        resource.prlimit(pid, _RLIMIT_LOCKS, (tag, resource.RLIM_INFINITY))
    except (OSError, ValueError):
        return False
    with suppress(OSError), open(f"/proc/{pid}/task/{pid}/children", "rb") as file:
        for child in file.read().split():
            _set_tag(int(child), tag)
    return True
