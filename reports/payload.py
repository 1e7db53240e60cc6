"""What a page's script reads, in little room. `page.js` and `holdings.js` undo this."""

import json
import zlib
from base64 import b64encode
from typing import Any

import numpy as np

LARGEST_WEIGHT = 1e5


def script_json(content: Any) -> tuple[str, str]:
    """`content` as JSON with its arrays in binary, and the lists of dates that it refers to by number."""
    calendars: dict[bytes, tuple[int, list[str]]] = {}

    def packed(array: np.ndarray) -> dict[str, Any]:
        if array.dtype.kind == "M":
            if (key := array.astype("datetime64[s]").tobytes()) not in calendars:
                calendars[key] = len(calendars), date_texts(array)
            return {"calendar": calendars[key][0]}
        sizes = np.abs(array[array != 0])
        kind = "f8" if ((sizes > 1e30) | (sizes < 1e-30)).any() else "f4"
        return {kind: b64encode(array.astype(f"<{kind}").tobytes()).decode()}

    text = json.dumps(content, default=packed, separators=(",", ":"), allow_nan=False)
    dates = json.dumps([texts for _, texts in calendars.values()], separators=(",", ":"))
    return text.replace("<", r"\u003c"), dates


def date_texts(moments: np.ndarray) -> list[str]:
    daily = (moments == moments.astype("datetime64[D]")).all()
    return np.datetime_as_string(moments, unit="D" if daily else "s").tolist()


def packed_weights(weights: np.ndarray) -> str:
    """Each is 0 if not held, else twice its size in basis points, plus 1 if long or 2 if short.

    The bytes are grouped by rank and then by symbol, so that like values lie together and deflate well.
    """
    sizes = np.rint(np.minimum(np.abs(weights), LARGEST_WEIGHT) * 1e4).astype("<u4")
    codes = np.ascontiguousarray((2 * sizes + (weights != 0) + (weights < 0)).T)
    ranks = max((int(codes.max(initial=0)).bit_length() + 7) // 8, 1)
    planes = codes.view(np.uint8).reshape(-1, 4)[:, :ranks].T
    return b64encode(zlib.compress(planes.tobytes(), 1)).decode()
