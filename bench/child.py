"""Runs an action in a forked process, under caps on time and memory, and measures that process's memory.

A forked child shares its parent's tables, so they are neither copied nor counted. The caps on memory, and an exact
peak, need Linux.
"""

import contextlib
import ctypes
import multiprocessing
import re
import resource
import signal
import sys
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Caps:
    seconds: float = 1800
    gigabytes: float = 12  # beyond what the child inherits


@dataclass(frozen=True)
class Failure:
    reason: str


def run_in_child(action: Callable[[], T], caps: Caps) -> T | Failure:
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_answer, args=(action, caps, sender))
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(caps.seconds) else Failure(f"over the cap of {caps.seconds:g} s")
    except EOFError:
        # Native code often aborts when an allocation is refused.
        child.join()
        code = child.exitcode or 0
        cause = signal.Signals(-code).name if code < 0 else f"status {code}"
        return Failure(f"died with {cause}, perhaps at the cap of {caps.gigabytes:g} GB")
    finally:
        child.kill()
        child.join()
        receiver.close()


def _answer(action: Callable[[], Any], caps: Caps, sender: Connection) -> None:
    if sys.platform == "linux":
        # Unlike RLIMIT_AS, this does not count the address space that allocators only reserve.
        limit = _status_bytes("VmData") + int(caps.gigabytes * 2**30)
        hard = resource.getrlimit(resource.RLIMIT_DATA)[1]
        resource.setrlimit(resource.RLIMIT_DATA, (limit if hard == resource.RLIM_INFINITY else min(limit, hard), hard))
    try:
        sender.send(action())
    except Exception as error:
        if isinstance(error, MemoryError) or re.search("bad_alloc|allocat", str(error)):
            sender.send(Failure(f"over the cap of {caps.gigabytes:g} GB"))
        else:
            sender.send(Failure(f"refused: {type(error).__name__}: {' '.join(str(error).split())[:160]}"))


def _status_bytes(field: str) -> int:
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 2**10


def peak_bytes() -> int:
    if sys.platform == "linux":
        return _status_bytes("VmHWM")
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 2**10)


def reset_peak() -> None:
    """Bring the peak down to what is in use, so that an earlier one cannot hide the next."""
    if sys.platform == "linux":
        # Freed pages that are still resident would be reused without being counted. Only glibc can return them.
        with contextlib.suppress(AttributeError):
            ctypes.CDLL(None).malloc_trim(0)
        Path("/proc/self/clear_refs").write_text("5")
