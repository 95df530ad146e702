"""Whole `.fsz` files against the per-variable best of SZ3, SPERR and rounding + JPEG XL.

FIELDSIFT_DATA=... python -m benchmarks.packing_quality [--bounds 5] [--sets gcm-t31 ...]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import xarray as xr

from benchmarks.harness import real_data
from fieldsift.archive.sources import Source
from fieldsift.packing.api import pack
from fieldsift.packing.comparison.peers import STRONGEST
from fieldsift.packing.comparison.trials import best_attempt
from fieldsift.packing.inputs import open_parts
from fieldsift.packing.reader import PackedFile
from fieldsift.packing.records import HEADER_BYTES

ARCHIVES = {
    "gcm-t31": ("gcm-t31", "gcm_*.nc"),
    "era5-global-2p5": ("era5-global-2p5", "*.zarr"),
    "era5-peru-monthly": ("era5-peru-monthly", "*.nc"),
    "arpege-surface": ("meteonet-forecast", "arpege_[12P]*.grib"),
}
SMALL_FILES = {
    "snapshot-msl": ("era5-snapshots", "era5_msl_*.nc"),
    "snapshot-13-fields": ("era5-snapshots", "ERA5_NA_2012.nc"),
    "tiny-merapi": ("as-saved", "era_merapi_jan_2026.nc"),
    "tiny-crop": ("gcm-t31", "gcm_20010131.nc"),
}
_CROP = {"time": slice(6), "lat": slice(16, 32), "lon": slice(16)}


def read_fields(source: Source, names: list[str]) -> dict[str, np.ndarray]:
    """Each field through all its files, as float32 (steps, rows, columns)."""
    with open_parts(source) as parts:
        datasets = [xr.decode_cf(part.dataset, decode_times=False) for part in parts]
        return {
            name: np.concatenate(
                [d[name].values.reshape(-1, *d[name].shape[-2:]) for d in datasets if name in d]
            ).astype(np.float32)
            for name in names
        }


def compare(source: Source, percent: float) -> dict[str, float]:
    """Bytes. Exact fields and coordinates count against fieldsift alone."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "archive.fsz")
        summary = pack(source, path, f"{percent}%")
        packed = PackedFile(path)
        records = range(packed.manifest.model_record(0), packed.manifest.record_count)
        coded = sum(len(packed.payload(record)) + HEADER_BYTES for record in records)
    bounds = {field.label.split()[0]: field.bound for field in summary.fields if field.bound}
    fields = read_fields(source, list(bounds))
    sizes = np.array(
        [
            [best_attempt(peer, values, bounds[name]).sizes for peer in STRONGEST]
            for name, values in fields.items()
        ]
    )
    return dict(zip(STRONGEST, sizes.sum(axis=0), strict=True)) | {
        "best": sizes.min(axis=1).sum(),
        "whole": summary.packed_bytes,
        "coded": coded,
        "values": sum(values.size for values in fields.values()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    sets = ARCHIVES | SMALL_FILES
    parser.add_argument("--bounds", type=float, nargs="+", default=[5, 1, 20])
    parser.add_argument("--sets", nargs="+", choices=sets, default=list(sets))
    arguments = parser.parse_args()
    print("Bits per value. `coded` is the model and the chunks, without the container.\n")
    print(f"| data | bound | {' | '.join(STRONGEST)} | best | .fsz | bytes | gain | gain, coded |")
    for percent in arguments.bounds:
        gains = []
        for name in arguments.sets:
            if (folder := real_data(sets[name][0])) is None:
                raise SystemExit(f"FIELDSIFT_DATA has no {sets[name][0]}.")
            source: Source = folder / sets[name][1]
            if name == "tiny-crop":
                source = xr.load_dataset(folder / sets[name][1]).isel(_CROP)
            sizes = compare(source, percent)
            bits = [
                f"{8 * sizes[key] / sizes['values']:.3f}" for key in (*STRONGEST, "best", "whole")
            ]
            whole, coded = (sizes["best"] / sizes[key] for key in ("whole", "coded"))
            gains += [whole] * (name in ARCHIVES)
            cells = [
                name,
                f"{percent:g}%",
                *bits,
                f"{sizes['whole']:,}",
                f"{whole:.2f}",
                f"{coded:.2f}",
            ]
            print(f"| {' | '.join(cells)} |", flush=True)
        if gains:
            print(f"Geometric mean of {len(gains)} archives: {np.exp(np.mean(np.log(gains))):.2f}")


if __name__ == "__main__":
    main()
