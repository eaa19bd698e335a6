from pathlib import Path

import pytest

from scoreimg.cli.command import read_config
from scoreimg.options.imaging import ImagingOptions
from scoreimg.options.training import TrainingOptions
from scoreimg.priors.guide import REHEARSED
from scoreimg.priors.store import load_prior

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", ["probes", "skirt"])
def test_the_papers_priors_are_ncsnpp_at_256(name):
    options = TrainingOptions.of(**read_config(ROOT / f"configs/{name}.toml"))
    assert (options.architecture, options.smallest_size, options.size) == ("ncsnpp", 256, 256)


@pytest.mark.parametrize("name", ["compact", "disks", "galaxies", "general"])
def test_each_shipped_prior_and_its_forerunners_have_the_settings_of_their_recipes(name):
    card = load_prior(name).card
    assert card["routine"] == REHEARSED._asdict()
    while card:
        recipe = TrainingOptions.of(**read_config(ROOT / f"training/{name}.toml"))
        paths = recipe.model_dump(include={"start", "mix"})
        assert TrainingOptions.of(**card["training"], credit=card["credit"], **paths) == recipe
        card, name = card["start"], recipe.start and Path(recipe.start).stem
    assert not name


@pytest.mark.parametrize(("name", "diameter"), [("hd143006", 1.0), ("as209", 2.3), ("htlup", 0.43)])
def test_each_dsharp_field_holds_its_disk(name, diameter):
    options = ImagingOptions.of(**read_config(Path(name)))
    assert options.pixel * options.size * 206_265 > 1.2 * diameter
