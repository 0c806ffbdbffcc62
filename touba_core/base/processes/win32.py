"""The Windows API for processes and job objects. A job is a set of processes that no descendant can leave."""

from __future__ import annotations

import ctypes
import sys
from ctypes import byref, c_int64, c_size_t, sizeof
from ctypes.wintypes import BOOL, DWORD, HANDLE, LPCWSTR, LPVOID
from typing import Any

assert sys.platform == "win32"

# Our own instances, so that the signatures below do not reach other users of ctypes.
_kernel32 = ctypes.WinDLL("kernel32", use_last_error=True)
_advapi32 = ctypes.WinDLL("advapi32", use_last_error=True)
_ntdll = ctypes.WinDLL("ntdll")
# Each function, with the type of its result and those of its parameters.
_SIGNATURES: tuple[tuple[Any, ...], ...] = (
    (_advapi32.CheckTokenMembership, BOOL, HANDLE, LPVOID, LPVOID),
    (_advapi32.EqualSid, BOOL, LPVOID, LPVOID),
    (_advapi32.GetTokenInformation, BOOL, HANDLE, DWORD, LPVOID, DWORD, LPVOID),
    (_advapi32.GetNamedSecurityInfoW, DWORD, LPCWSTR, DWORD, DWORD, LPVOID, LPVOID, LPVOID, LPVOID, LPVOID),
    (_kernel32.AssignProcessToJobObject, BOOL, HANDLE, HANDLE),
    (_kernel32.CloseHandle, BOOL, HANDLE),
    (_kernel32.CreateJobObjectW, HANDLE, LPVOID, LPCWSTR),
    (_kernel32.DuplicateHandle, BOOL, HANDLE, HANDLE, HANDLE, LPVOID, DWORD, BOOL, DWORD),
    (_kernel32.GetConsoleCP, DWORD),
    (_kernel32.GetCurrentProcess, HANDLE),
    (_kernel32.GetProcessTimes, BOOL, HANDLE, LPVOID, LPVOID, LPVOID, LPVOID),
    (_kernel32.LocalFree, LPVOID, LPVOID),
    (_kernel32.OpenJobObjectW, HANDLE, DWORD, BOOL, LPCWSTR),
    (_kernel32.OpenProcess, HANDLE, DWORD, BOOL, DWORD),
    (_kernel32.PeekNamedPipe, BOOL, HANDLE, LPVOID, DWORD, LPVOID, LPVOID, LPVOID),
    (_kernel32.QueryInformationJobObject, BOOL, HANDLE, DWORD, LPVOID, DWORD, LPVOID),
    (_kernel32.SetInformationJobObject, BOOL, HANDLE, DWORD, LPVOID, DWORD),
    (_kernel32.SetPriorityClass, BOOL, HANDLE, DWORD),
    (_kernel32.TerminateJobObject, BOOL, HANDLE, DWORD),
    (_kernel32.WaitForSingleObject, DWORD, HANDLE, DWORD),
    (_ntdll.NtResumeProcess, ctypes.c_long, HANDLE),
    (_ntdll.RtlNtStatusToDosError, DWORD, ctypes.c_long),
)
for _function, _result, *_parameters in _SIGNATURES:
    _function.restype, _function.argtypes = _result, _parameters

CREATE_SUSPENDED = 0x4
# What a shell reports for SIGKILL.
KILLED_STATUS = 137
_BELOW_NORMAL_PRIORITY_CLASS = 0x4000
_ERROR_ACCESS_DENIED = 5
_SE_FILE_OBJECT, _OWNER_SECURITY_INFORMATION = 1, 0x1
_CURRENT_PROCESS_TOKEN, _TOKEN_USER = -4, 1
_WAIT_TIMEOUT = 0x102
_SYNCHRONIZE = 0x100000
_PROCESS_QUERY_LIMITED_INFORMATION = 0x1000
# PROCESS_TERMINATE, PROCESS_DUP_HANDLE, PROCESS_SET_QUOTA and PROCESS_SUSPEND_RESUME.
_PROCESS_CONTROL = 0x1 | 0x40 | 0x100 | 0x800
_JOB_OBJECT_QUERY, _JOB_OBJECT_TERMINATE = 0x4, 0x8
_JOB_OBJECT_BASIC_PROCESS_ID_LIST, _JOB_OBJECT_EXTENDED_LIMIT_INFORMATION = 3, 9
_JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION, _JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE = 0x400, 0x2000


class _BasicLimits(ctypes.Structure):
    _fields_ = (
        ("UserTimeLimits", c_int64 * 2),
        ("LimitFlags", DWORD),
        ("WorkingSetSizes", c_size_t * 2),
        ("ActiveProcessLimit", DWORD),
        ("Affinity", c_size_t),
        ("PriorityAndSchedulingClass", DWORD * 2),
    )


class _ExtendedLimits(ctypes.Structure):
    _fields_ = (("Basic", _BasicLimits), ("IoInfo", c_int64 * 6), ("Memory", c_size_t * 4))


class _ProcessIds(ctypes.Structure):
    _fields_ = (("Assigned", DWORD), ("Listed", DWORD), ("Ids", c_size_t * 1024))


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class _Handle:
    """A handle that is closed when the last reference to it goes."""

    def __init__(self, value: int) -> None:
        self.value = value
        # The module's names may be gone by the time of `__del__`.
        self._close = _kernel32.CloseHandle

    def __del__(self) -> None:
        self._close(self.value)


class Process(_Handle):
    @classmethod
    def find(cls, pid: int) -> Process | None:
        """The process with this id, unless there is none or we may not look at it."""
        access = _SYNCHRONIZE | _PROCESS_QUERY_LIMITED_INFORMATION
        handle = _kernel32.OpenProcess(access, False, pid) if 0 < pid < 1 << 32 else None
        return cls(handle) if handle else None

    @classmethod
    def child(cls, pid: int) -> Process:
        access = _PROCESS_CONTROL | _PROCESS_QUERY_LIMITED_INFORMATION
        return cls(_checked(_kernel32.OpenProcess(access, False, pid)))

    def is_running(self) -> bool:
        return bool(_kernel32.WaitForSingleObject(self.value, 0) == _WAIT_TIMEOUT)

    def creation_time(self) -> int:
        created, unused = c_int64(), byref(c_int64())
        _checked(_kernel32.GetProcessTimes(self.value, byref(created), unused, unused, unused))
        return created.value

    def resume(self) -> None:
        # `ResumeThread` needs the handle of the first thread, which `Popen` has closed.
        if (status := _ntdll.NtResumeProcess(self.value)) < 0:
            raise ctypes.WinError(_ntdll.RtlNtStatusToDosError(status))


class Job(_Handle):
    @classmethod
    def create(cls, name: str | None) -> Job:
        """A job whose processes are killed when its last handle closes, and crash with no dialog."""
        job, limits = cls(_checked(_kernel32.CreateJobObjectW(None, name))), _ExtendedLimits()
        limits.Basic.LimitFlags = (
            _JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | _JOB_OBJECT_LIMIT_DIE_ON_UNHANDLED_EXCEPTION
        )
        kind = _JOB_OBJECT_EXTENDED_LIMIT_INFORMATION
        _checked(_kernel32.SetInformationJobObject(job.value, kind, byref(limits), sizeof(limits)))
        return job

    @classmethod
    def find(cls, name: str) -> Job | None:
        """The job with this name, if any. Raises `PermissionError` for one that another user owns."""
        if handle := _kernel32.OpenJobObjectW(_JOB_OBJECT_QUERY | _JOB_OBJECT_TERMINATE, False, name):
            return cls(handle)
        if ctypes.get_last_error() == _ERROR_ACCESS_DENIED:
            raise PermissionError(name)
        return None

    def add(self, process: Process) -> None:
        _checked(_kernel32.AssignProcessToJobObject(self.value, process.value))

    def keep_open_in(self, process: Process) -> None:
        """Gives a process a handle of its own, so that the job and its name last as long as it does."""
        ours, copy = _kernel32.GetCurrentProcess(), byref(HANDLE())
        _checked(_kernel32.DuplicateHandle(ours, self.value, process.value, copy, _SYNCHRONIZE, False, 0))

    def members(self) -> list[int]:
        ids = _ProcessIds()
        # With too many members the call fails, but still lists those that fit.
        kind = _JOB_OBJECT_BASIC_PROCESS_ID_LIST
        _kernel32.QueryInformationJobObject(self.value, kind, byref(ids), sizeof(ids), None)
        return list(ids.Ids[: ids.Listed])

    def kill(self) -> None:
        _kernel32.TerminateJobObject(self.value, KILLED_STATUS)


def is_owned_by_us(path: str) -> bool:
    """Whether a file's owner is our user or one of its groups, as with an administrator's files."""
    owner, descriptor = LPVOID(), LPVOID()
    if error := _advapi32.GetNamedSecurityInfoW(
        path, _SE_FILE_OBJECT, _OWNER_SECURITY_INFORMATION, byref(owner), None, None, None, byref(descriptor)
    ):
        raise ctypes.WinError(error)
    try:
        return bool(owner) and _is_us(owner)
    finally:
        _kernel32.LocalFree(descriptor)


def _is_us(sid: LPVOID) -> bool:
    # A TOKEN_USER starts with a pointer to its SID, which follows it in the buffer.
    user, size, is_member = (LPVOID * 32)(), byref(DWORD()), BOOL()
    _checked(_advapi32.GetTokenInformation(_CURRENT_PROCESS_TOKEN, _TOKEN_USER, user, sizeof(user), size))
    if _advapi32.EqualSid(sid, user[0]):
        return True
    return bool(_advapi32.CheckTokenMembership(None, sid, byref(is_member)) and is_member)


def has_console() -> bool:
    return bool(_kernel32.GetConsoleCP())


def lower_priority() -> None:
    _kernel32.SetPriorityClass(_kernel32.GetCurrentProcess(), _BELOW_NORMAL_PRIORITY_CLASS)


def bytes_in_pipe(handle: int) -> int:
    """How much can be read from a pipe without waiting. It is 0 for one that has ended."""
    count = DWORD()
    return count.value if _kernel32.PeekNamedPipe(handle, None, 0, None, byref(count), None) else 0
