"""How the codec's loops are compiled. They allocate nothing, so numba need count no references."""

from typing import Any

import numba

_njit: Any = numba.njit  # Its annotations know neither `_nrt` nor numba's own integers.

helper = _njit(_nrt=False, forceinline=True, error_model="numpy")
entry_point = _njit(_nrt=False, cache=True, nogil=True, error_model="numpy")
