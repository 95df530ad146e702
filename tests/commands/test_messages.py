import errno
import io
import warnings

import click
import pytest
import torch

from fieldsift.commands.messages import short_messages
from fieldsift.errors import FieldsiftError, FieldsiftWarning


class NearlyFullDisk(io.BytesIO):
    def write(self, data):
        if self.tell() + len(data) > 2000:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().write(data)


def test_a_full_disk_under_torch_is_named():
    with pytest.raises(click.ClickException, match=r"^No space left on device$"), short_messages():
        torch.save(torch.zeros(1000), NearlyFullDisk())


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(13, "Permission denied", "out/.0a1b2c3d.partial.a.nc"), "denied: out/a.nc"),
        (MemoryError(), "Out of memory"),
        (torch.OutOfMemoryError(), "GPU is out of memory"),
    ],
)
def test_the_machines_limits_get_one_line(error, message):
    with pytest.raises(click.ClickException, match=message), short_messages():
        raise error


def test_a_fault_in_the_program_keeps_its_traceback():
    with pytest.raises(KeyError), short_messages():
        raise KeyError("tas")


def test_debugging_brings_every_traceback_back(monkeypatch):
    monkeypatch.setenv("FIELDSIFT_DEBUG", "1")
    with pytest.raises(FieldsiftError), short_messages():
        raise FieldsiftError("No such variable.")


def test_doubts_are_plain_lines(capsys, recwarn):
    with short_messages():
        warnings.warn("Hotter than in training.", FieldsiftWarning, stacklevel=1)
    assert capsys.readouterr().err == "Warning: Hotter than in training.\n"
    assert not recwarn
