"""Commands never write over what they read, and over other files only when told to."""

from collections.abc import Iterable
from pathlib import Path

from fieldsift.atomic import refuse_existing
from fieldsift.errors import FieldsiftError


def check_output(output: Path, sources: Iterable[str], model: Path, overwrite: bool) -> None:
    """Even `overwrite` spares the inputs, under any name, and what lies in a Zarr input."""
    from fieldsift.archive.remote import is_url
    from fieldsift.archive.sources import SourceFile, expand_source

    files = [file for source in sources if not is_url(source) for file in expand_source(source)]
    inputs = [model, *(Path(file.location) for file in files if isinstance(file, SourceFile))]
    target = output.resolve()
    places = [place for place in (target, *target.parents) if place.exists()]
    for path in inputs:
        if any(map(path.samefile, places)):
            raise FieldsiftError(f"{output} would overwrite the input {path}. Choose another -o.")
    if output.suffix in (".zarr", ".grib", ".grb", ".fsz"):
        raise FieldsiftError(f"The output is NetCDF. Name it {output.with_suffix('.nc')}.")
    if output.is_dir():
        raise FieldsiftError(f"{output} is a folder. Name a file, such as {output / 'out.nc'}.")
    refuse_existing(output, overwrite)
