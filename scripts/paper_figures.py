"""Redraw the three figures of Dia et al. (2023). Needs the peers of docs/development.md.

python scripts/paper_figures.py OUT [--dsharp FOLDER] [--samples 32] [--trials 200]

FOLDER holds the DSHARP release's HD143006_continuum.ms, AS209_continuum.ms and HTLup_continuum.ms.
Without it the skies are simulated twins, which need SCOREIMG_DATA. CLEAN and MPoL get the rows that
planning uses: of a large data set, a random 400,000.
"""

import argparse
from pathlib import Path

import numpy as np
import skies
from peers.clean import clean_images
from peers.rml import mpol_image

import scoreimg
from scoreimg.cli.command import read_config
from scoreimg.products.panels import Panel, draw_panels
from scoreimg.products.posterior import Posterior

CONFIGS = Path(__file__).parents[1] / "configs"


def posterior(name: str, dsharp: Path | None, **options: object) -> Posterior:
    if dsharp:
        stem = name.replace(" ", "")
        grid = read_config(CONFIGS / f"{stem.lower()}.toml")
        return scoreimg.sample_posterior(dsharp / f"{stem}_continuum.ms", **grid, **options)
    key = name.replace(" ", "_")
    truth, sky = skies.twin(key) if key in skies.DISKS else skies.spiral_with_companion()
    return skies.imaged(skies.observed(truth, sky, seed=1), sky, **options)


def panel(title: str, image: np.ndarray, like: Posterior | None = None) -> Panel:
    return Panel(title, 1e3 * image, "mJy/pixel", like and 1e3 * float(like.median.max()))


def cleaned(result: Posterior) -> Panel:
    return panel(
        "CLEAN",
        next(clean_images("tclean", skies.prepared(result.plan), result.sky, (0.5,))),
        result,
    )


def statistics(name: str, result: Posterior) -> list[Panel]:
    return [panel(f"{name}: median", result.median), panel("84% − 16%", result.spread)]


def main(out: Path, dsharp: Path | None, samples: int, trials: int) -> None:
    out.mkdir(exist_ok=True)
    for row, name in (("a", "HD 143006"), ("b", "AS 209")):
        result = posterior(name, dsharp, samples=samples)
        mpol = panel("MPoL", mpol_image(skies.prepared(result.plan), result.sky), result)
        panels = [cleaned(result), mpol, *statistics(name, result)]
        draw_panels(panels, result.sky).savefig(out / f"figure1{row}.png")

    panels = []
    for prior in ("disks", "galaxies"):
        result = posterior("HT Lup", dsharp, samples=samples, prior=prior)
        dirty = Panel("Dirty image", 1e3 * result.dirty, "mJy/beam")
        drawn = [panel(f"{prior}: a sample", sample, result) for sample in result.samples[:2]]
        panels += [cleaned(result) if panels else dirty, *drawn, *statistics(prior, result)]
    draw_panels(panels, result.sky, columns=5).savefig(out / "figure2.png")

    scoreimg.coverage(truths="prior", trials=trials, samples=4).save(out / "figure3", True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--dsharp", type=Path)
    parser.add_argument("--samples", type=int, default=32)
    parser.add_argument("--trials", type=int, default=200)
    main(**vars(parser.parse_args()))
