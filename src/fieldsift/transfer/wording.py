"""What the page, the commands and the files all say about an estimate."""

from fieldsift.transfer.mixing import Shares

NO_BOUND = "Variable transfer has no error bound."
METHOD_NAMES = {
    "model": "model",
    "network": "network",
    "regression": "linear regression",
    "climatology": "climatology",
}


def architecture_name(architecture: str) -> str:
    return {"resnet": "ResNet", "unet": "UNet"}.get(architecture, architecture)


def describe_shares(shares: Shares) -> str:
    """`network`, or `60% network, 40% linear regression`."""
    return ", ".join(
        METHOD_NAMES[estimator] if share == 1 else f"{share:.0%} {METHOD_NAMES[estimator]}"
        for estimator, share in shares.items()
        if share
    )
