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


def architecture(name: str, width: int, guided: bool) -> dict[str, Any]:
    """The arguments of `build_network` for a network that is about to be trained."""
    if name == "unet":
        return {"name": name, "width": width, "blocks": 3, "guided": guided}
    return {"name": name, "nf": width, "ch_mult": [1, 2, 2, 2]}
