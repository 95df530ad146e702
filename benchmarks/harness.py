"""Measuring one piece of work, and the table of all measurements."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import psutil

_SAMPLING_SECONDS = 0.02


@dataclass(frozen=True)
class Row:
    """One line of the table. `value` is what the measured function returned."""

    name: str
    seconds: float | None = None
    peak_bytes: int | None = None
    baseline: "Row | None" = None
    note: str = ""
    value: Any = field(default=None, repr=False)

    def against(self, baseline: "Row") -> "Row":
        """This row, with how many times faster it is than another."""
        return replace(self, baseline=baseline)

    def noting(self, note: str) -> "Row":
        """This row, with a remark such as a throughput or an error."""
        return replace(self, note=note)

    def scaled(self, factor: float) -> "Row":
        """The whole, estimated from the part that was timed."""
        assert self.seconds is not None
        note = f"{self.note}; " * bool(self.note) + f"1/{factor:.3g} of it was timed"
        return replace(self, seconds=self.seconds * factor, note=note)


def measure(name: str, work: Callable[[], Any], repeats: int = 1) -> Row:
    """The best wall time of `work()`, and the peak memory of this process and its children."""
    done, peak = threading.Event(), _resident(psutil.Process())

    def watch() -> None:
        nonlocal peak
        while not done.wait(_SAMPLING_SECONDS):
            peak = max(peak, _resident(psutil.Process()))

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    times = []
    try:
        for _ in range(repeats):
            started = time.perf_counter()
            value = work()
            times.append(time.perf_counter() - started)
    finally:
        done.set()
        watcher.join()
    return Row(name, min(times), peak, value=value)


def measure_command(name: str, *arguments: object, repeats: int = 1) -> Row:
    """`fieldsift ARGUMENTS` in a new process, start-up included. `value` is what it printed."""
    return measure_python(name, "-m", "fieldsift", *arguments, repeats=repeats)


def measure_python(name: str, *arguments: object, repeats: int = 1) -> Row:
    """`python ARGUMENTS` in a new process, whose own peak memory is reported."""
    rows = []
    for _ in range(repeats):
        started = time.perf_counter()
        command = [sys.executable, *map(str, arguments)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            peak, watched = 0, psutil.Process(process.pid)
            while True:
                try:
                    printed, _ = process.communicate(timeout=_SAMPLING_SECONDS)
                    break
                except subprocess.TimeoutExpired:
                    peak = max(peak, _resident(watched))
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command, printed)
        rows.append(Row(name, time.perf_counter() - started, peak, value=printed))
    return min(rows, key=lambda row: row.seconds or 0)


def real_data(name: str) -> Path | None:
    """A folder under FIELDSIFT_DATA, or None where there is none."""
    root = os.environ.get("FIELDSIFT_DATA")
    return Path(root, name) if root and Path(root, name).exists() else None


def line(topic: str, row: Row) -> str:
    """One row of the table, in Markdown."""
    ratio = ""
    if row.baseline and row.baseline.seconds and row.seconds:
        ratio = f"{row.baseline.seconds / row.seconds:.3g}x {row.baseline.name}"
    seconds = "" if row.seconds is None else f"{row.seconds:.{3 if row.seconds < 1 else 1}f}"
    peak = f"{row.peak_bytes / 1e6:.0f}" if row.peak_bytes else ""
    return _cells([topic, row.name, seconds, peak, ratio, row.note])


def header() -> str:
    """The first two lines of the table."""
    names = ["topic", "case", "seconds", "peak MB", "speed against baseline", "note"]
    return f"{_cells(names)}\n{_cells(['---', '---', '--:', '--:', '---', '---'])}"


def _cells(cells: Iterable[str]) -> str:
    return "| {:<12} | {:<56} | {:>8} | {:>7} | {:<22} | {} |".format(*cells)


def _resident(process: psutil.Process) -> int:
    try:
        return sum(each.memory_info().rss for each in [process, *process.children(recursive=True)])
    except psutil.NoSuchProcess:
        return 0
