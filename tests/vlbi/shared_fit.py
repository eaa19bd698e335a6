"""One MGVI iteration of a nonlinear model. Run as a script, it is shared under torchrun."""

import sys
from pathlib import Path

import torch

from scoreimg.vlbi.linear import Linearised
from scoreimg.vlbi.mgvi import Effort, iterate
from scoreimg.workers import joined

PAIRS = (1, 3)  # With one, the second process has none.


def fitted(pairs, device):
    generator = torch.Generator().manual_seed(0)
    matrix = torch.randn(8, 20, generator=generator, dtype=torch.float64).to(device) / 10

    def model(latent):
        bent = 5 * (latent @ matrix.T).exp()
        return Linearised(bent - 9, lambda v: bent * (v @ matrix.T), lambda w: (w * bent) @ matrix)

    return iterate(model, matrix.new_zeros(20), Effort(pairs), generator, points=2).samples.cpu()


if __name__ == "__main__":
    with joined() as worker:
        found = [fitted(pairs, worker.device) for pairs in PAIRS]
        torch.save(found, Path(sys.argv[1], f"{worker.rank}.pt"))
