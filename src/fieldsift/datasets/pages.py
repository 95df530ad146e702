"""Pages."""

from pathlib import Path

from kedro_datasets._typing import HTMLPreview

from fieldsift.datasets.files import FileDataset
from fieldsift.reports.page import Abstract, Page
from fieldsift.reports.rendering import read_abstract, to_html

_NOT_MARKDOWN = {ord(sign): f"&#{ord(sign)};" for sign in "_*`[]~\\"} | {ord("\n"): ""}


class PageDataset(FileDataset):
    """A `Page`, as one self-contained HTML file."""

    def load(self) -> Abstract:
        """What the index and the terminal show of the page."""
        return read_abstract(self.path.read_text(encoding="utf-8"))

    def write(self, data: Page, path: Path) -> None:
        """Write the page."""
        path.write_text(to_html(data), encoding="utf-8")

    def preview(self) -> HTMLPreview:
        """For Kedro-Viz, which reads it as Markdown and would take `t_2m_max` for emphasis."""
        main = self.path.read_text(encoding="utf-8").partition("<main>")[2].partition("</main>")[0]
        return HTMLPreview(main.translate(_NOT_MARKDOWN))
