import json

import numpy as np
import pytest
import xarray as xr
import zstandard

from fieldsift.errors import FieldsiftError
from fieldsift.packing import bundling, lossless
from fieldsift.packing.api import pack, unpack, verify
from fieldsift.packing.reader import PackedFile
from fieldsift.packing.records import SIGNATURE, frame
from tests.builders import build_dataset


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    path = tmp_path_factory.mktemp("damage") / "whole.fsz"
    dataset = build_dataset(("a", "b"), steps=8, shape=(6, 10), static=("orog",))
    dataset.a[:, 0, 0] = np.nan
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bundling, "_CHUNK_STEPS", (2, 2))
        pack(dataset, path, "5%")
    return PackedFile(path)


def flipped(content, position):
    return (
        content[:position]
        + bytes([content[position] ^ 1 << position % 8])
        + content[position + 1 :]
    )


def with_records(packed, replacements):
    records = {number: packed.payload(number) for number in packed.records.places} | replacements
    return SIGNATURE + b"".join(frame(*record) for record in records.items())


def assert_right_or_refused(path, whole):
    try:
        restored = unpack(path).load()
    except FieldsiftError:
        return
    xr.testing.assert_identical(restored, whole)


def test_flipped_or_cut_bytes_are_noticed_and_give_no_wrong_number(tmp_path, packed):
    content, whole, path = packed.path.read_bytes(), unpack(packed.path).load(), tmp_path / "x.fsz"
    for position in [*range(0, 28, 3), *range(28, len(content), 61), len(content) - 1]:
        cut_out = content[:position] + content[position + 1 :]
        for damaged in (flipped(content, position), content[:position], cut_out):
            path.write_bytes(damaged)
            with pytest.raises(FieldsiftError):
                verify(path)
            assert_right_or_refused(path, whole)


def test_damage_that_passes_the_record_checksums_gives_no_wrong_number(tmp_path, packed):
    whole, path = unpack(packed.path).load(), tmp_path / "x.fsz"
    for number in (packed.manifest.model_record(0), packed.layout.records[0]):
        payload = packed.payload(number)
        for position in range(0, len(payload), 1 + len(payload) // 40):
            path.write_bytes(with_records(packed, {number: flipped(payload, position)}))
            assert_right_or_refused(path, whole)


@pytest.mark.parametrize("offset", [-12, 30], ids=["header", "payload"])
def test_damage_is_named_and_other_chunks_stay_readable(tmp_path, packed, offset):
    (record,) = packed.records.places[packed.layout.records[1]]
    path = tmp_path / "x.fsz"
    path.write_bytes(flipped(packed.path.read_bytes(), record.start + offset))

    with pytest.raises(FieldsiftError, match=r"chunk 2 of 4 \(a, b; dataset.nc steps 2-3"):
        verify(path)
    others = {"time": [0, 1, 4, 5, 6, 7]}
    xr.testing.assert_identical(unpack(path).isel(others), unpack(packed.path).isel(others))
    assert unpack(path, tmp_path / "late.nc", start="2001-01-02")
    with pytest.raises(FieldsiftError, match="chunk 2"):
        unpack(path, tmp_path / "all.nc")
    assert not (tmp_path / "all.nc").exists()


def test_a_spare_copy_stands_in_for_the_table_of_contents(tmp_path, packed):
    content = packed.path.read_bytes() + frame(0, packed.payload(0))
    (tmp_path / "x.fsz").write_bytes(flipped(content, 50))
    xr.testing.assert_identical(unpack(tmp_path / "x.fsz"), unpack(packed.path))
    with pytest.raises(FieldsiftError, match="a copy of the table of contents is damaged"):
        verify(tmp_path / "x.fsz")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"chunk": [2, 6, 10]', '"chunk": [2, 60000, 100000]'),
        ('"shape": [8, 6, 10], "chunk"', '"shape": [8000000000000, 6, 10], "chunk"'),
        ('"shape": [6, 10]', '"shape": [60000000, 100000000]'),
        ('"block": [6, 10]', '"block": [60000000, 100000000]'),
        ('"shape": [8, 6, 10], "dtype"', '"shape": [80000000, 6, 10], "dtype"'),
        ('"dataset.nc"', '"../outside.nc"'),
        ('"<f4"', '"|O8"'),
    ],
)
def test_absurd_claims_are_refused_at_once(tmp_path, packed, old, new):
    text = json.dumps(json.loads(lossless.expand(packed.payload(0))))
    assert old in text
    forged = lossless.squeeze(text.replace(old, new).encode())
    (tmp_path / "x.fsz").write_bytes(with_records(packed, {0: forged}))
    with pytest.raises(FieldsiftError, match="is not valid"):
        PackedFile(tmp_path / "x.fsz")


def test_a_frame_larger_than_its_block_is_not_expanded():
    with pytest.raises(ValueError, match="impossible size"):
        lossless.decode_block(b"\0" + zstandard.compress(bytes(10**6)), "<f4", (10,))


def test_other_files_and_later_versions_are_told_apart(tmp_path):
    for content, message in [
        (b"CDF\x01" * 9, "not a file that"),
        (b"\x89FSZ\r\n\x02\xfd", "Upgrade"),
    ]:
        (tmp_path / "x.fsz").write_bytes(content)
        with pytest.raises(FieldsiftError, match=message):
            verify(tmp_path / "x.fsz")
