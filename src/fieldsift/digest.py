"""Names for results, made from all that shapes them."""

import hashlib
from typing import Any


def digest(*parts: Any) -> str:
    """A hash of values whose `repr` says all there is to them."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()
