"""Files as people have them, to one canonical form and back."""

from fieldsift.archive.archive import Archive
from fieldsift.archive.grid import Grid
from fieldsift.archive.moments import compute_statistics
from fieldsift.archive.opening import open_archive
from fieldsift.archive.options import ReadOptions
from fieldsift.archive.samples import Samples
from fieldsift.archive.split import Split, SplitOptions, split_samples
from fieldsift.archive.statistics import Scaling, Statistics
from fieldsift.archive.variable import Variable
from fieldsift.archive.writing import write_netcdf

__all__ = [
    "Archive",
    "Grid",
    "ReadOptions",
    "Samples",
    "Scaling",
    "Split",
    "SplitOptions",
    "Statistics",
    "Variable",
    "compute_statistics",
    "open_archive",
    "split_samples",
    "write_netcdf",
]
