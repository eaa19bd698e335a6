"""Train, and keep the gradient of the first step. Run as a script, it does so under torchrun.

Later steps cannot be compared closely, since the optimiser amplifies rounding.
"""

import os
import sys
from pathlib import Path
from unittest import mock

import torch

import scoreimg
from scoreimg.training.trainer import SOAP

OPTIONS = {"size": 64, "batch": 3, "width": 16, "steps": 2}


def first_gradient(out):
    gradients, step = [], SOAP.step

    def recording(optimiser):
        weights = optimiser.param_groups[0]["params"]
        gradients.append(torch.cat([weight.grad.flatten() for weight in weights]))
        step(optimiser)

    with mock.patch.object(SOAP, "step", recording):
        scoreimg.train_prior("disks", out, **OPTIONS)
    return gradients[0]


if __name__ == "__main__":
    gradient = first_gradient(Path(sys.argv[1], "two.safetensors"))
    torch.save(gradient, Path(sys.argv[1], f"gradient{os.environ['RANK']}.pt"))
