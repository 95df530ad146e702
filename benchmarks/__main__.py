"""Runs each topic's `run(folder)` in a process of its own, and prints one table."""

import multiprocessing
import os
import platform
import re
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import click

from benchmarks.harness import header, line

TOPICS = sorted(
    path.stem
    for path in Path(__file__).parent.glob("*.py")
    if re.search(r"^def run\(", path.read_text(), re.MULTILINE)
)


def report(topic: str) -> None:
    """Print each row as soon as it is measured."""
    with tempfile.TemporaryDirectory(prefix="fieldsift-benchmark-") as folder:
        for row in import_module(f"benchmarks.{topic}").run(Path(folder)):
            print(line(topic, row), flush=True)


@click.command()
@click.argument("topics", nargs=-1, type=click.Choice(TOPICS))
def main(topics: tuple[str, ...]) -> None:
    """Measure these topics, or all. Real archives are read from the folder FIELDSIFT_DATA."""
    print(f"{platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print(header(), flush=True)
    failed = []
    for topic in topics or TOPICS:
        # A process each, so that no topic's imports or leftovers count in another's memory.
        process = multiprocessing.Process(target=report, args=(topic,))
        process.start()
        process.join()
        failed += [topic] * bool(process.exitcode)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
