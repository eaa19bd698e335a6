"""One image stands for one receiver band."""

import numpy as np

from scoreimg.errors import ScoreimgError
from scoreimg.visibilities.table import Visibilities

_ALMA = {"1": (35, 50), "3": (84, 116), "2": (67, 116), "4": (125, 163), "5": (163, 211)}
_ALMA |= {"6": (211, 275), "7": (275, 373), "8": (385, 500), "9": (602, 720), "10": (787, 950)}
_VLA = {"P": (0.2, 0.5), "L": (1, 2), "S": (2, 4), "C": (4, 8), "X": (8, 12), "Ku": (12, 18)}
_VLA |= {"K": (18, 26.5), "Ka": (26.5, 40), "Q": (40, 50)}
_BANDS_GHZ: dict[str, dict[str, tuple[float, float]]] = {
    "ALMA": {f"Band {name}": ends for name, ends in _ALMA.items()},
    "VLA": {f"{name} band": ends for name, ends in _VLA.items()},
}
_MARGIN = 1.08  # by which receivers are tuned past their nominal ends
_WIDEST_GAP = 1.15
_GAPS = 8  # The widest are tried, as a band may have wider ones within it than beside it.


def between_bands(vis: Visibilities) -> float | None:
    """The frequency that parts two bands; None for one. The sky differs too much among them for
    one image, and more than two are refused.
    """
    if vis.frequency_hz is None:
        return None
    ghz = np.unique(vis.frequency_hz) / 1e9
    own = next((x for name, x in _BANDS_GHZ.items() if vis.telescope.endswith(name)), {})
    if _excess(ghz, own) <= _MARGIN:
        return None
    widest = 1 + np.argsort(ghz[:-1] / ghz[1:])[:_GAPS]
    ends = np.searchsorted(ghz, np.ravel([*own.values()])).clip(1, len(ghz) - 1)
    excess = {x: max(_excess(ghz[:x], own), _excess(ghz[x:], own)) for x in np.r_[widest, ends]}
    if excess[cut := min(excess, key=excess.__getitem__)] <= _MARGIN:
        return 1e9 * float(ghz[cut - 1] + ghz[cut]) / 2
    names = dict.fromkeys(next((n for n, (a, b) in own.items() if a <= x <= b), "") for x in ghz)
    named = f" ({vis.telescope}'s {', '.join(filter(None, names))})" if any(names) else ""
    raise ScoreimgError(
        f"the data join more than two bands{named}, from {ghz[0]:.4g} to {ghz[-1]:.4g} GHz; choose "
        "one or two, by their files or with --spw, or state how the source scales with "
        "--spectral-index"
    )


def _excess(ghz: np.ndarray, own: dict[str, tuple[float, float]]) -> float:
    """The factor by which frequencies pass the ends of the band that holds them best."""
    bands = (own or _BANDS_GHZ["ALMA"] | _BANDS_GHZ["VLA"]).values()
    excess = min(max(1, low / ghz[0], ghz[-1] / high) for low, high in bands)
    # Of other telescopes, only a gap tells of a second receiver.
    close = (ghz[-1] / ghz[0] if own else (ghz[1:] / ghz[:-1]).max(initial=1)) < _WIDEST_GAP
    return min(excess, _MARGIN) if close else excess
