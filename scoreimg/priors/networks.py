"""The architectures that a prior may have, by the names stored in its file."""

from typing import Any

from scoreimg.errors import ScoreimgError
from scoreimg.priors.ncsn import NCSN
from scoreimg.priors.sde import SDE
from scoreimg.priors.unet import UNet

Network = UNet | NCSN


def build_network(sde: SDE, name: str, **hyperparameters: Any) -> Network:
    if name == "unet":
        return UNet(**hyperparameters)
    if name == "ncsnpp":
        return NCSN(sde, **hyperparameters)
    raise ScoreimgError(f"the architecture '{name}' is neither unet nor ncsnpp")
