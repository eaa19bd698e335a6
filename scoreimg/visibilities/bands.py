"""One image stands for one receiver band."""

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.visibilities.table import Visibilities

_ALMA = (
    (35, 50),
    (67, 116),
    (125, 163),
    (163, 211),
    (211, 275),
    (275, 373),
    (385, 500),
    (602, 720),
    (787, 950),
)
_VLA = ((0.2, 0.5), (1, 2), (2, 4), (4, 8), (8, 12), (12, 18), (18, 26.5), (26.5, 40), (40, 50))
_BANDS_GHZ: dict[str, list[tuple[float, float]]] = {"ALMA": [*_ALMA], "VLA": [*_VLA]}
_MARGIN = 1.08  # by which receivers are tuned past their nominal ends
_WIDEST_GAP = 1.15
_GAPS = 4  # The widest are tried, as a band may have a wider one within it than beside it.


def between_bands(vis: Visibilities) -> float | None:
    """The frequency that parts two bands; None for one. The sky differs too much among them for
    one image, and more than two are refused.
    """
    if vis.frequency_hz is None or _is_one_band(
        ghz := np.unique(vis.frequency_hz) / 1e9, vis.telescope
    ):
        return None
    for cut in 1 + np.argsort(ghz[:-1] / ghz[1:])[:_GAPS]:
        if all(_is_one_band(part, vis.telescope) for part in (ghz[:cut], ghz[cut:])):
            return 1e9 * float(ghz[cut - 1] + ghz[cut]) / 2
    raise ScoreimgError(
        f"the data join more than two bands, from {ghz[0]:.4g} to {ghz[-1]:.4g} GHz; choose one or "
        "two, by their files or with --spw, or state how the source scales with --spectral-index"
    )


def _is_one_band(ghz: np.ndarray, telescope: str) -> bool:
    own = next((x for name, x in _BANDS_GHZ.items() if telescope.endswith(name)), [])
    bands = own or _BANDS_GHZ["ALMA"] + _BANDS_GHZ["VLA"]
    if any(low / _MARGIN <= ghz[0] and ghz[-1] <= high * _MARGIN for low, high in bands):
        return True
    # Of other telescopes, only a gap tells of a second receiver.
    return (ghz[-1] / ghz[0] if own else (ghz[1:] / ghz[:-1]).max(initial=1)) < _WIDEST_GAP
