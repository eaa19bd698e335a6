"""Make the real images that the general prior trains on, with their noise and backgrounds removed.

python training/prepare_images.py FOLDER

Needs SCOREIMG_DATA. The optical pictures go to FOLDER/galaxies. Every fifth radio galaxy goes to
FOLDER-unseen instead, for evaluation.
"""

import io
import os
import sys
import tarfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from astropy.stats import sigma_clipped_stats
from PIL import Image
from scipy import ndimage

THUMBNAILS = 450  # about as many as there are of each other kind


def emission(image: np.ndarray, blur: float) -> np.ndarray:
    """The islands that reach 6σ, faded out below 2σ and towards the picture's edge."""
    image = ndimage.gaussian_filter(image.astype(float), blur)
    _, background, noise = sigma_clipped_stats(image, sigma=2.5, maxiters=8)
    image, noise = image - background, max(noise, 1e-4 * image.max())
    islands, _ = ndimage.label(image > 2 * noise)
    kept = np.isin(islands, islands[image > 6 * noise])
    edges = [np.hanning(side) * 12 for side in image.shape]
    fade = np.outer(*(np.minimum(each, 1) for each in edges))
    return (kept * fade * (image - 4 * noise**2 / image.clip(2 * noise))).astype(np.float32)


def pictures(path: Path) -> Iterator[np.ndarray]:
    with tarfile.open(path) as archive:
        for member in archive:
            if member.name.lower().endswith((".jpg", ".jpeg")):
                yield (
                    np.array(
                        Image.open(io.BytesIO(archive.extractfile(member).read())).convert("L")
                    )
                    / 255
                ) ** 2.2


if __name__ == "__main__":
    data, folder = Path(os.environ["SCOREIMG_DATA"]), Path(sys.argv[1])
    unseen = folder.with_name(f"{folder.name}-unseen")
    for each in (folder / "galaxies", unseen):
        each.mkdir(parents=True)
    (radio,) = np.load(data / "images/first_radio_galaxies.npz").values()
    for n, image in enumerate(radio):
        np.save((folder if n % 5 else unseen) / f"first{n}", emission(image, 0))
    for n, image in enumerate(pictures(data / "galaxies/galaxy_zoo_424px.tar.gz")):
        np.save(folder / f"galaxies/zoo{n}", emission(image, 1.2))
    thumbnails = zip(range(THUMBNAILS), pictures(data / "galaxies/efigi_88px.tar.gz"), strict=False)
    for n, image in thumbnails:
        np.save(folder / f"galaxies/efigi{n}", emission(image, 0.7))
