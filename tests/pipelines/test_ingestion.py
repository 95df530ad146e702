import numpy as np
import pytest
from kedro.io import DataCatalog, MemoryDataset
from kedro.runner import SequentialRunner

from fieldsift.archive import open_archive
from fieldsift.errors import FieldsiftError
from fieldsift.pipelines.ingestion.pipeline import create_pipeline
from fieldsift.reports.page import Table, Text
from fieldsift.reports.rendering import to_text
from tests.builders import build_dataset


def ingest(fields):
    catalog = DataCatalog({"archive": MemoryDataset(open_archive(fields), copy_mode="assign")})
    return SequentialRunner().run(create_pipeline(), catalog)["ingestion_page"].load()


def test_the_page_tells_what_was_understood_and_what_is_doubtful():
    fields = build_dataset(
        ["a", "b"], steps=4, members=3, static=["orog"], gaps={"b": np.arange(16) < 4}
    )
    fields["station"] = "time", np.arange(4.0)
    page = ingest(fields.assign_attrs(title="A simulation"))
    assert page.blocks[0] == Text("The data's title: A simulation")
    assert page.summary.startswith(
        "12 samples of 2 variables from 2001-01-01T00:00 to 2001-01-01T18"
    )
    assert page.summary.endswith("circles the globe. The samples span 3 members.")
    variables, skipped, checks = (block for block in page.blocks if isinstance(block, Table))
    assert variables.rows[0][3:] == pytest.approx([fields.a.values.min(), fields.a.values.max(), 0])
    assert variables.rows[1][5] == 25
    assert [row[0] for row in skipped.rows] == ["station"]
    assert [row[0] for row in checks.rows if row[1] != "passed"] == ["No missing cells"]
    assert "Warning: 25.00% of b is missing" in to_text(page)


def test_what_would_spoil_a_result_stops_the_run():
    fields = build_dataset()
    fields["a"][3, 2, 1] = np.inf
    with pytest.raises(FieldsiftError, match="a has 1 infinite"):
        ingest(fields)
