"""MPoL's image model and regularisers, with strengths chosen by cross-validation over uv cells.

χ² is the exact one. MPoL's own averages the data into cells, which fits bright disks worse.
"""

import numpy as np
import torch
from mpol import losses
from mpol.coordinates import GridCoords
from mpol.images import BaseCube, HannConvCube
from skies import in_units_of

from scoreimg.posterior.quadratic import Quadratic
from scoreimg.posterior.ridge import ridge_estimate
from scoreimg.sky import ARCSEC, Sky
from scoreimg.visibilities.table import Visibilities

_FOLDS, _STEPS = 3, 200
_UNIT = 0.1  # of the peak, where BaseCube's softplus turns from exponential to linear
_PENALTIES = {
    "TSV": losses.TSV,
    "TV": lambda cube: losses.TV_image(cube, 1e-4),
    "entropy": lambda cube: losses.entropy(cube + 1e-12, 1e-2, 1),
    "sparsity": losses.sparsity,
}
# Of each penalty, times the root of a pixel's precision.
_SMOOTHING, _FURTHER = (16, 4, 2, 1, 0.5, 0.25, 0.06), (0.003, 0.03, 0.3)


def mpol_image(vis: Visibilities, sky: Sky) -> np.ndarray:
    """Weaken TSV, and TV, while the held-out χ² falls; then try entropy and sparsity on top."""
    whole = Quadratic.of([vis], sky)
    estimate, peak = ridge_estimate(whole)
    cells = np.unique(np.rint((vis.u + 1j * vis.v) * 4 * sky.field_rad), return_inverse=True)[1]
    fold = np.random.default_rng(0).integers(_FOLDS, size=cells.max() + 1)[cells]
    fold[vis.baseline * sky.field_rad < 4] = -1  # No fit can do without the shortest baselines.
    splits = [
        [
            Quadratic.of([in_units_of(vis[rows], _UNIT * peak)], sky)
            for rows in (fold != k, fold == k)
        ]
        for k in range(_FOLDS)
    ]
    start = torch.from_numpy(estimate / (_UNIT * peak)).clamp(min=0.02).expm1().log()[None]

    def trial(strengths: dict, starts: list) -> tuple[float, dict, list]:
        fits = [_fit(split[0], sky, strengths, x) for split, x in zip(splits, starts, strict=True)]
        score = sum(
            held.chi2(fit[1]) * held.count for (_, held), fit in zip(splits, fits, strict=True)
        )
        return float(score), strengths, [fit[0] for fit in fits]

    def descended(last: tuple, kept: dict, name: str, strengths: tuple) -> tuple:
        for strength in strengths:
            if (tried := trial(kept | {name: strength}, last[2]))[0] > last[0]:
                break
            last = tried
        return last

    smooth = descended((np.inf, {}, [start] * _FOLDS), {}, "TSV", _SMOOTHING)
    edged = descended((np.inf, {}, smooth[2]), {}, "TV", _SMOOTHING[1:])
    best = min(smooth, edged, key=lambda each: each[0])
    for name in ("entropy", "sparsity"):
        best = descended(best, best[1], name, _FURTHER)
    print(f"MPoL's strengths: {best[1]}")
    quadratic, base = Quadratic.of([in_units_of(vis, _UNIT * peak)], sky), best[2][0]
    return _fit(quadratic, sky, best[1], base, 3 * _STEPS)[1][0].numpy() * (_UNIT * peak)


def _fit(
    quadratic: Quadratic, sky: Sky, strengths: dict, start: torch.Tensor, steps: int = _STEPS
) -> tuple[torch.Tensor, torch.Tensor]:
    """The parameters, and their image."""
    coords = GridCoords(cell_size=sky.pixel_rad / ARCSEC, npix=sky.size)
    base, hann = BaseCube(coords, base_cube=start.clone()), HannConvCube(1)
    optimiser = torch.optim.LBFGS(
        base.parameters(), max_iter=steps, history_size=8, line_search_fn="strong_wolfe"
    )

    def image() -> torch.Tensor:
        # Hann's filter takes and gives images with their centre in the corner.
        return torch.fft.fftshift(hann(torch.fft.fftshift(base(), (1, 2))), (1, 2))

    def cost() -> torch.Tensor:
        optimiser.zero_grad()
        cube = image()
        penalty = sum(strength * _PENALTIES[name](cube) for name, strength in strengths.items())
        penalty, blurred = penalty * quadratic.total_weight**0.5, quadratic.hessian(cube.detach())
        ((cube * (blurred - quadratic.b)).sum() + penalty).backward()
        return ((cube * (blurred / 2 - quadratic.b)).sum() + penalty).detach() + quadratic.c / 2

    optimiser.step(cost)
    return base.base_cube.detach(), image().detach()
