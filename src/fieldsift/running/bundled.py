"""The configuration and the sample: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
_ROOT = PACKAGE if (PACKAGE / "conf").is_dir() else PACKAGE.parents[1]
CONF = _ROOT / "conf"
SAMPLE = _ROOT / "data" / "01_raw" / "sample" / "sample.nc"
