"""Catalog datasets. Every one that writes does so whole or not at all."""

from fieldsift.datasets.archive import ArchiveDataset
from fieldsift.datasets.arrays import NetCDFDataset
from fieldsift.datasets.checkpoint import CheckpointDataset
from fieldsift.datasets.files import FileDataset, ScratchDataset
from fieldsift.datasets.pages import PageDataset
from fieldsift.datasets.text import CSVDataset, JSONDataset

__all__ = [
    "ArchiveDataset",
    "CSVDataset",
    "CheckpointDataset",
    "FileDataset",
    "JSONDataset",
    "NetCDFDataset",
    "PageDataset",
    "ScratchDataset",
]
