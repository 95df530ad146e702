"""What to expect of a model's estimates. The page and the commands both show it."""

from fieldsift.reports.page import Block, Callout, Table
from fieldsift.transfer.model import TransferModel
from fieldsift.transfer.wording import NO_BOUND, describe_shares


def expected_errors(model: TransferModel) -> list[Block]:
    rows = [
        [
            name,
            model.variables[name].units,
            describe_shares(model.shares[name]),
            *(scores[metric] for metric in ("mae", "rmse", "worst")),
        ]
        for name, scores in model.record.get("test", {}).items()
    ]
    return [
        Table(
            ["variable", "units", "estimated by", "test MAE", "test RMSE", "worst error seen"],
            rows,
            "Each estimate is the mix of network and baselines that did best on validation.",
            in_terminal=True,
        ),
        Callout(
            f"{NO_BOUND} Other weather can give larger errors than the worst seen here. "
            "For a guarantee, use fieldsift pack.",
            "warning",
        ),
    ]
