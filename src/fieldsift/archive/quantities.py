"""What is known of a quantity from its name and units alone, never from its values."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from typing import Any

Range = tuple[float, float]
UNBOUNDED: Range = (-math.inf, math.inf)

_SPELLINGS = {
    "k": "k kelvin kelvins degk deg_k degreek degreesk degrees_k degree_k degrees_kelvin",
    "degc": "degc deg_c celsius °c degreec degreesc degree_c degrees_c degree_celsius "
    "degrees_celsius",
    "%": "percent percentage",
    "1": "(0-1) 0-1 fraction dimensionless unitless proportion",
    "m": "meter meters metre metres gpm mofwaterequivalent",
    "pa": "pascal pascals",
    "hpa": "mb mbar millibar millibars",
    "degree": "degrees deg degreetrue degreestrue degree_true degrees_true ° "
    "degreesfromnorth degrees_from_north degreesclockwisefromnorth",
    "s": "sec second seconds",
    "day": "d days",
    "h": "hr hour hours",
    "": "unknown ~ none -",
}
_USUAL = {word: usual for usual, words in _SPELLINGS.items() for word in words.split()}

# A departure, a change or a net amount is signed, whatever it is a departure of.
_SIGNED = re.compile(
    r"anom|tendenc|differen|depart|bias|error|increment|change|trend|perturb|residual|minus|"
    r"standardi[sz]ed|normali[sz]ed|\blog|\bnet\b|divergence|convergence|\bindex|gradient|advect|"
    r"component|(ward|zonal|meridional|vertical|\b[uvwxy]) wind speed"
)
_FRACTION = (
    r"(area|binary) (fraction|mask)|(cloud|ice|snow|vegetation) (cover|fraction|concentration)$|"
    r"albedo$|land.sea mask",
    "tcc lcc mcc hcc cc clt cl siconc sic ci icec lsm sftlf fal cldfra",
)
_AMOUNT = (
    r"(precipitation|rainfall|snowfall)( (flux|rate|amount|\d+hr))?$|"
    r"\b(specific|relative) humidity$|"
    r"mixing ratio$|water content$|wind speed$|wind gust$|speed of gust$|snow (depth|thickness)$|"
    r"(incoming|outgoing|downwelling|upwelling) (short|long)wave flux( in air)?$|"
    r"radiation downwards$|incident solar radiation$|column water( vapour)?$|precipitable water$|"
    r"available potential energy$",
    "",
)
# Short names are reused for other things, so one counts only in the units that go with it.
_AMOUNT_NAMES = {
    "tp cp lsp sf pr prc prsn prate precip tprate mtpr rain rainc rainnc apcp tcwv tcw prw pwat": (
        "m",
        "mm",
        "kg m-2",
        "kg m-2 s-1",
        "m s-1",
        "day-1 mm",
        "h-1 mm",
    ),
    "q hus huss sh2 qv qvapor q2 clwc ciwc": ("kg kg-1", "g kg-1", "1"),
    "r rh r2 hur hurs": ("%",),
    "ws si10 si100 sfcwind wspd gust i10fg fg10": ("m s-1",),
    "rsdt rsds rsut rsus rlds rlus rlut tisr ssrd strd": ("m-2 w", "j m-2"),
}
_INVARIANT = (
    r"surface altitude|orography|land (area fraction|binary mask)|land.sea mask|soil type|"
    r"geopotential at surface|surface geopotential|cell area",
    "orog oro hgt_m lsm slt sftlf landmask areacella",
)
# (description, short names, {units: the widest range that weather on Earth could reach})
_PLAUSIBLE: list[tuple[str, str, dict[str, Range]]] = [
    (
        r"(air|surface|skin|metre|2m|dewpoint|point) temperature$",
        "t2m d2m tas ts skt sst tos ta t2",
        {"k": (100, 400), "degc": (-170, 130)},
    ),
    (
        r"sea level pressure$|pressure at (mean )?sea level$",
        "msl psl mslp prmsl slp",
        {"pa": (80_000, 115_000), "hpa": (800, 1150)},
    ),
    (r"surface (air )?pressure$", "sp ps psfc", {"pa": (25_000, 115_000), "hpa": (250, 1150)}),
    (r"ward wind$|wind component$|of wind$", "u v u10 v10 uas vas ua va", {"m s-1": (-300, 300)}),
    (r"\brelative humidity$", "r rh r2 hur hurs", {"%": (-20, 200)}),
    (r"\bspecific humidity$", "q hus huss", {"kg kg-1": (-0.005, 0.1)}),
]


def normal_units(units: str) -> str:
    """One spelling for `m s**-1`, `m/s` and `M S-1`."""
    text = units.strip().lower()
    if (usual := _USUAL.get(text.replace(" ", ""))) is not None:
        return usual
    factors = []
    for position, part in enumerate(re.sub(r"\*\*|\^|[(){}]", "", text).split("/")):
        for factor in re.findall(r"\d[\d.e+-]*|[^\s.*]+", part):
            base, power = re.fullmatch(r"(.+?)((?<=[a-z])-?\d+)?", factor).groups()  # type: ignore[union-attr]
            exponent = int(power or 1) * (-1 if position else 1)
            factors.append(f"{_USUAL.get(base, base)}{'' if exponent == 1 else exponent}")
    return " ".join(sorted(factor for factor in factors if factor != "1")) or text


def inherent_limits(name: str, attrs: Mapping[str, Any]) -> Range:
    units = normal_units(str(attrs.get("units", "")))
    if _is_signed(name, attrs):
        return UNBOUNDED
    if _matches(name, attrs, *_FRACTION) and units in ("1", "%"):
        return 0.0, 100.0 if units == "%" else 1.0
    known = any(
        name.lower() in names.split() and units in usual for names, usual in _AMOUNT_NAMES.items()
    )
    return (0.0, math.inf) if known or _matches(name, attrs, *_AMOUNT) else UNBOUNDED


def plausible_range(name: str, attrs: Mapping[str, Any]) -> Range:
    units = normal_units(str(attrs.get("units", "")))
    for description, names, ranges in _PLAUSIBLE:
        if units in ranges and _matches(name, attrs, description, names):
            return UNBOUNDED if _is_signed(name, attrs) else ranges[units]
    return UNBOUNDED


def is_angle(name: str, attrs: Mapping[str, Any]) -> bool:
    """A compass direction in degrees; a zenith angle or a slope does not wrap round."""
    in_degrees = normal_units(str(attrs.get("units", ""))) == "degree"
    direction = _matches(name, attrs, r"direction\b", "wdir wd dd mwd wdir10 10wdir winddir")
    return in_degrees and direction and not _is_signed(name, attrs)


def is_invariant(name: str, attrs: Mapping[str, Any]) -> bool:
    return _matches(name, attrs, *_INVARIANT)


def _descriptions(name: str, attrs: Mapping[str, Any]) -> list[str]:
    texts = (name, *(attrs.get(key, "") for key in ("standard_name", "long_name", "description")))
    return [str(text).lower().replace("_", " ").strip() for text in texts]


def _is_signed(name: str, attrs: Mapping[str, Any]) -> bool:
    texts = [*_descriptions(name, attrs), str(attrs.get("cell_methods", "")).lower()]
    return any(_SIGNED.search(text) for text in texts)


def _matches(name: str, attrs: Mapping[str, Any], description: str, names: str) -> bool:
    described = any(re.search(description, text) for text in _descriptions(name, attrs))
    return described or name.lower() in names.split()
