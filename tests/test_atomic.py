import subprocess
import sys

import pytest

from fieldsift.atomic import atomic_path


def test_a_failed_write_leaves_only_the_old_file(tmp_path):
    target = tmp_path / "result.txt"
    target.write_text("old")

    def fail_halfway():
        with atomic_path(target) as partial:
            partial.write_text("ne")
            raise OSError("No space left on device")

    with pytest.raises(OSError, match="No space"):
        fail_halfway()
    assert [(path, path.read_text()) for path in tmp_path.iterdir()] == [(target, "old")]


def test_a_killed_write_leaves_the_old_file(tmp_path):
    target = tmp_path / "result.txt"
    target.write_text("old")
    script = """if True:
        import os, sys
        from fieldsift.atomic import atomic_path
        with atomic_path(sys.argv[1]) as partial:
            partial.write_text("ne")
            os.kill(os.getpid(), 9)
    """
    assert subprocess.run([sys.executable, "-c", script, target]).returncode == -9
    assert target.read_text() == "old"


def test_two_writers_never_mix(tmp_path):
    target = tmp_path / "new" / "result.txt"
    with atomic_path(target) as first, atomic_path(target) as second:
        first.write_text("first")
        second.write_text("second, longer")
    assert target.read_text() == "first"
