"""Priors on disk: our safetensors files, and published score_models folders."""

import json
import re
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import load_file, save

from scoreimg.errors import ScoreimgError, check_format, reading
from scoreimg.priors.guide import Routine
from scoreimg.priors.ncsn import NCSN
from scoreimg.priors.networks import build_network
from scoreimg.priors.prior import LearnedPrior
from scoreimg.priors.sde import SDE, VESDE, VPSDE
from scoreimg.priors.units import published_units

PRIOR_FORMAT = 4
_ROUTINE_OF_FORMAT_2 = Routine(1.2, 0.05, 300.0, 0.02, 30.0, 1.2, 1.0)
_SHIPPED = Path(__file__).parent / "weights"


def save_prior(prior: LearnedPrior, path: Path) -> None:
    assert isinstance(prior.sde, VPSDE)
    card = {"format": PRIOR_FORMAT, "sde": {"name": "vp", **asdict(prior.sde)}, **prior.card}
    weights = {name: each.contiguous() for name, each in prior.network.state_dict().items()}
    path.write_bytes(save(weights, {"scoreimg": json.dumps(card)}))


def load_prior(name: str | Path) -> LearnedPrior:
    """Load a shipped prior by its name, a safetensors file, or a score_models folder."""
    shipped = {path.stem: path for path in sorted(_SHIPPED.glob("*.safetensors"))}
    path = shipped.get(str(name), Path(name))
    if not path.exists():
        raise ScoreimgError(f"the prior '{name}' is not a file, nor one of {', '.join(shipped)}")
    with reading(path, "a prior"):
        prior = _load_published(path) if path.is_dir() else _load_ours(path)
        if not all(weight.isfinite().all() for weight in prior.network.parameters()):
            raise ScoreimgError("holds weights that are not finite")
    prior.network.eval()
    return prior


def retired_prior(name: str | Path) -> LearnedPrior | None:
    """The weights that a shipped prior had in format 2."""
    retired = {path.stem: path for path in (_SHIPPED / "retired").iterdir()}
    return load_prior(retired[name]) if isinstance(name, str) and name in retired else None


def _load_ours(path: Path) -> LearnedPrior:
    with safe_open(path, "pt") as file:
        metadata = file.metadata() or {}
    if "scoreimg" not in metadata:
        raise ScoreimgError("was not written by train-prior")
    card = json.loads(metadata["scoreimg"])
    check_format(card["format"], PRIOR_FORMAT)
    sde = VPSDE(**{key: value for key, value in card["sde"].items() if key != "name"})
    network = build_network(sde, **card["architecture"])
    network.load_state_dict(load_file(path))
    if card["format"] == 2 and network.guided:
        card["routine"] = _ROUTINE_OF_FORMAT_2._asdict()
    return LearnedPrior(network, sde, card)


def _load_published(folder: Path) -> LearnedPrior:
    settings = json.loads((folder / "model_hparams.json").read_text(encoding="utf-8"))
    if settings.get("model_architecture", "ncsnpp").lower() != "ncsnpp":
        raise ScoreimgError(f"holds a {settings['model_architecture']}; only NCSNpp is supported")
    if settings.get("channels", 1) != 1:
        raise ScoreimgError(f"has {settings['channels']} channels; imaging needs a prior of one")
    checkpoints = list(folder.glob("checkpoint*.pt"))
    if not checkpoints:
        raise ScoreimgError("holds no checkpoint*.pt")
    latest = max(checkpoints, key=lambda path: int(re.findall(r"\d+", f"0 {path.stem}")[-1]))
    weights = torch.load(latest, map_location="cpu", weights_only=True)
    network = NCSN(_published_sde(settings), published_units(folder), **settings)
    # Some were saved from the ScoreModel around the network, which prefixes each name.
    network.model.load_state_dict({k.removeprefix("model."): w for k, w in weights.items()})
    return LearnedPrior(network, network.sde, {"published": latest.name, **network.units._asdict()})


def _published_sde(settings: dict) -> SDE:
    implied = "tsve" if "t_star" in settings else "ve" if "sigma_min" in settings else "vp"
    name = settings.get("sde", implied).lower().removesuffix("sde")
    end = settings.get("T", 1.0)
    if name == "vp":
        return VPSDE(settings["beta_min"], settings["beta_max"], settings.get("epsilon", 1e-5), end)
    if name == "ve":
        return VESDE(settings["sigma_min"], settings["sigma_max"], t_max=end)
    raise ScoreimgError(f"uses the SDE '{name}'; only VP and VE are supported")
