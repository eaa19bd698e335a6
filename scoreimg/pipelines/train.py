"""From a data set to a prior's file."""

import logging
import math
from pathlib import Path
from typing import Any

from scoreimg.errors import ScoreimgError
from scoreimg.options.training import TrainingOptions
from scoreimg.priors.diffusion import Noise, sample_prior
from scoreimg.priors.prior import LearnedPrior
from scoreimg.priors.store import load_prior, save_prior
from scoreimg.products.training import loss_plot, sample_sheet
from scoreimg.runtime.files import check_inputs, check_writable
from scoreimg.runtime.folder import claiming
from scoreimg.runtime.lock import staged
from scoreimg.runtime.memory import check_memory
from scoreimg.training.datasets import SIMULATORS, open_dataset
from scoreimg.training.image_files import PLOTS, image_files
from scoreimg.training.trainer import Trainer

log = logging.getLogger(__name__)

SHEET_LEVELS = 40
_BYTES_A_PIXEL_AND_CHANNEL = {"unet": 15, "ncsnpp": 360}


def train_prior(
    data: str | Path,
    out: str | Path,
    overwrite: bool = False,
    minutes: float | None = None,
    **options: Any,
) -> LearnedPrior:
    """Train on `data` (a simulator's name, a file or a folder), and write the prior to `out`.

    A loss plot and a sheet of samples go beside it. A run that was stopped resumes when it is
    repeated, and `minutes` stops it after so long. `options` are those of `TrainingOptions`.
    """
    settings, out = TrainingOptions.of(**options), Path(out)
    if minutes is not None and not minutes > 0:
        raise ScoreimgError(f"minutes = {minutes}: must be above 0")
    plot, sheet = (out.stem + ending for ending in PLOTS)
    checkpoint = out.parent / f"{out.name}.checkpoint"

    def check() -> None:
        stored = [x for x in (data, settings.mix) if x and x not in SIMULATORS]
        images = [file for source in stored for file in image_files(Path(source))]
        check_inputs(out.parent, [out.name, plot, sheet], [*images, settings.start])
        check_writable(out.parent, [out.name, plot, sheet], overwrite)

    with claiming(out.parent, out.stem, check) as worker:
        dataset = open_dataset(data, settings.band, settings.clip)
        if settings.mix:
            dataset = dataset.mixed_with(open_dataset(settings.mix, settings.band, settings.clip))
        pixels = math.ceil(settings.batch / worker.count) * settings.size**2
        start = load_prior(settings.start).card.get("architecture") if settings.start else None
        width = settings.network(start).get("width", settings.width)
        needed = _BYTES_A_PIXEL_AND_CHANNEL[settings.architecture] * width * pixels
        check_memory(needed, "choose a smaller --batch, --size or --width", worker.device)
        trainer = Trainer(dataset, settings, worker)
        if (fitting := trainer.network.padded_size(settings.size)) != settings.size:
            raise ScoreimgError(f"size = {settings.size} does not suit the network; {fitting} does")
        if worker.leads:
            log.info(", ".join(f"{key}: {value}" for key, value in dataset.description.items()))
        prior = trainer.run(checkpoint, overwrite, minutes)
        if (done := len(trainer.losses)) < settings.steps:
            log.info(
                "Stopped after step %d of %d; repeat the command to go on", done, settings.steps
            )
        elif worker.leads:
            noise = Noise(settings.seed, range(16), settings.size, worker.device)
            samples = sample_prior(prior, noise, SHEET_LEVELS)
            with staged(out.parent, out.stem) as scratch:
                save_prior(prior, scratch / out.name)
                loss_plot(trainer.losses, trainer.validation).savefig(scratch / plot)
                sample_sheet(samples.cpu().numpy()).savefig(scratch / sheet)
            checkpoint.unlink()
            log.info("Wrote %s, %s and %s", out, plot, sheet)
        worker.meet()  # The others may go on to read the file.
    return prior
