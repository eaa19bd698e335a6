"""Compare images with those of tclean, WSClean and MPoL. Needs SCOREIMG_DATA; see peers/clean.py.

python scripts/benchmark_peers.py FOLDER

The peers' images are kept in FOLDER, and the picture goes there. Each CLEAN gets the best of 24
images by the very measure that is reported. MPoL is tuned by cross-validation.
"""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import skies
from peers.clean import COMMANDS, clean_images
from peers.rml import mpol_image

import scoreimg
from scoreimg.products.panels import Panel, draw_panels
from scoreimg.sky import Sky
from scoreimg.visibilities.table import Visibilities
from scoreimg.visibilities.transform import predict

REAL = {"HD 142527": "alma/hd142527/band9.npz", "DoAr 33": "alma/doar33/short_baselines.npz"}


class Case(NamedTuple):
    name: str
    vis: Visibilities
    sky: Sky
    measure: Callable[[np.ndarray], float]
    truth: np.ndarray | None = None


def cases() -> Iterator[Case]:
    for name in skies.REPORTED:
        truth, sky = skies.twin(name)
        yield Case(
            name,
            skies.observed(truth, sky, seed=1),
            sky,
            lambda image, truth=truth: skies.relative_error(image, truth),
            truth,
        )
    for name, file in REAL.items():
        # All get one grid, honest weights, and data from which outside sources are gone.
        plan = scoreimg.inspect(skies.data_folder() / file)
        vis, sky = skies.prepared(plan), plan.sky
        held = np.random.default_rng(5).random(len(vis)) < 0.2

        def chi2(image: np.ndarray, vis: Visibilities = vis[held], sky: Sky = sky) -> float:
            misfit = np.abs(vis.vis - predict(image, sky, vis.u, vis.v)) ** 2
            return float(np.mean(vis.weight * misfit) / 2)

        yield Case(name, vis[~held], sky, chi2)


def peer_image(peer: str, case: Case, folder: Path) -> np.ndarray:
    path = folder / f"{case.name} by {peer}.npy"
    if not path.exists():
        found = (
            clean_images(peer, case.vis, case.sky)
            if peer in COMMANDS
            else [mpol_image(case.vis, case.sky)]
        )
        np.save(path, min(found, key=case.measure))
    return np.load(path)


def main(folder: Path) -> None:
    folder.mkdir(exist_ok=True)
    for case in cases():
        images = {peer: peer_image(peer, case, folder) for peer in (*COMMANDS, "MPoL")}
        images["scoreimg"] = skies.imaged(case.vis, case.sky).mean
        kind = "held-out χ²" if case.truth is None else "error"
        scores = ", ".join(f"{name} {case.measure(x):.4f}" for name, x in images.items())
        print(f"{case.name}, {kind}: {scores}", flush=True)
        if case.name == skies.REPORTED[-1]:
            shown, peak = {"Truth": case.truth, **images}, 0.4 * case.truth.max()
            panels = [Panel(name, 1e3 * x, "mJy/pixel", 1e3 * peak) for name, x in shown.items()]
            draw_panels(panels, case.sky, columns=5).savefig(folder / "peers.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
