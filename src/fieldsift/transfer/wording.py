"""What the page, the commands and the files all say about an estimate."""

from fieldsift.transfer.mixing import Shares

NO_BOUND = "Variable transfer has no error bound."
METHOD_NAMES = {
    "model": "model",
    "network": "network",
    "regression": "linear regression",
    "climatology": "climatology",
}
ARCHITECTURE_NAMES = {"resnet": "ResNet", "unet": "UNet"}


def describe_shares(shares: Shares) -> str:
    """`network`, or `60% network, 40% linear regression`."""
    return ", ".join(
        METHOD_NAMES[estimator] if share == 1 else f"{share:.0%} {METHOD_NAMES[estimator]}"
        for estimator, share in shares.items()
        if share
    )
