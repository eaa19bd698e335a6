"""Denoising score matching under the VP-SDE, on one device or on many."""

import math
import time
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from pytorch_optimizer import SOAP
from torch import Tensor
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from scoreimg.errors import ScoreimgError
from scoreimg.options.training import TrainingOptions
from scoreimg.priors.guide import REHEARSED, Routine
from scoreimg.priors.networks import Network, build_network
from scoreimg.priors.prior import LearnedPrior
from scoreimg.priors.sde import VPSDE
from scoreimg.priors.store import load_prior
from scoreimg.priors.unet import UNet
from scoreimg.runtime.files import resumed
from scoreimg.runtime.hardware import mixed_precision
from scoreimg.training.batches import Batch, Batches, loaded
from scoreimg.training.checkpoint import load_checkpoint, save_checkpoint
from scoreimg.training.datasets import Dataset
from scoreimg.training.rehearsal import Rehearsal
from scoreimg.workers import Worker

CHECKPOINT_SECONDS = 60.0
_VALIDATIONS, _VALIDATION_BATCH = 25, 6
_EMA_HORIZON = 0.02  # of the run's length


class Trainer:
    def __init__(self, data: Dataset, options: TrainingOptions, worker: Worker) -> None:
        self.data, self.options, self.worker = data, options, worker
        self.sde = VPSDE()
        self.start = load_prior(options.start) if options.start else None
        self.architecture = options.network(
            self.start.card.get("architecture") if self.start else None
        )
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(options.seed)
            self.network = build_network(self.sde, **self.architecture).to(worker.device)
        if self.start:
            self._take_over(self.start)
        decay = min(max(1 - 1 / (_EMA_HORIZON * options.steps), 0), 0.9999)
        self.average = AveragedModel(self.network, multi_avg_fn=get_ema_multi_avg_fn(decay))
        self.weights = [weight for weight in self.network.parameters() if weight.requires_grad]
        self.optimiser = SOAP(self.weights, betas=(0.9, 0.98), weight_decay=0.01)
        self.losses: list[float] = []
        self.validation: dict[int, float] = {}

    def run(self, checkpoint: Path, overwrite: bool, minutes: float | None = None) -> LearnedPrior:
        """Train to the last step or for some `minutes`, from `checkpoint` if it exists."""
        deadline = time.monotonic() + 60 * (minutes or math.inf)
        run = {**self.options.model_dump(mode="json"), **self.data.description}
        if state := resumed(checkpoint, lambda: load_checkpoint(checkpoint, run), overwrite):
            self._restore(state)
        worker, start, steps = self.worker, len(self.losses), self.options.steps
        batches = Batches(self.data.training, self.options, 0, worker.rank, worker.count)
        rehearsal, every = None, 1
        if isinstance(self.network, UNet) and self.network.guided:
            rehearsal, every = (
                Rehearsal(self.network, batches, worker, start),
                self.options.plain_every,
            )
        numbers = [step // every for step in range(start, steps) if step % every == 0]
        plain, saved = loaded(batches, numbers, worker.device), time.monotonic()
        shown = {"total": steps, "initial": start, "disable": False}
        for step in worker.progress("Training", range(start, steps), **shown):
            self._step(
                rehearsal.loss()
                if rehearsal and step % every
                else self._loss(self.network, next(plain))
            )
            done = len(self.losses)
            if worker.leads and (steps - done) % max(1, steps // _VALIDATIONS) == 0:
                self.validation[done] = self._validation_loss()
            late = torch.tensor(float(time.monotonic() > deadline), device=worker.device)
            last = done == steps or bool(minutes and worker.summed(late))
            if worker.leads and (time.monotonic() - saved > CHECKPOINT_SECONDS or last):
                save_checkpoint(checkpoint, run, self._state())
                saved = time.monotonic()
            if last:
                break
        return LearnedPrior(self._averaged.eval(), self.sde, self._card())

    def _take_over(self, start: LearnedPrior) -> None:
        ours, theirs = self.network.state_dict(), start.network.state_dict()
        if any(key not in ours or ours[key].shape != theirs[key].shape for key in theirs):
            raise ScoreimgError(
                f"{self.options.start} has another network "
                f"({start.card.get('architecture', 'ncsnpp')}); leave out the options that shape it"
            )
        self.network.load_state_dict(ours | theirs)

    def _step(self, loss: Tensor) -> None:
        step, steps = len(self.losses), self.options.steps
        self.optimiser.zero_grad()
        if loss.requires_grad:
            loss.backward()
        if self.worker.count > 1:
            loss = self._summed_over_workers(loss.detach())
        if not torch.nn.utils.clip_grad_norm_(self.weights, 1.0).isfinite():
            raise ScoreimgError(f"training diverged at step {step}; lower --learning-rate")
        # Warm up, hold, and fall to zero over the second half.
        share = min((step + 1) / min(100, steps / 10), 1, 2 * (1 - step / steps))
        self.optimiser.param_groups[0]["lr"] = share * self.options.learning_rate
        self.optimiser.step()
        self.average.update_parameters(self.network)
        self.losses.append(loss.item())

    def _loss(self, network: Network, batch: Batch) -> Tensor:
        device = self.worker.device
        if not len(batch.clean):
            return torch.zeros((), device=device)
        clean, noise, quantile = (part.to(device) for part in batch[:3])
        sigma = network.draw_sigma(quantile, self.sde)
        with mixed_precision(device):
            return network.loss(clean, noise, sigma).sum() / batch.total

    def _summed_over_workers(self, loss: Tensor) -> Tensor:
        """Add up gradients in place. Unlike DDP, this lets a worker's share be empty."""
        grads = [
            torch.zeros_like(each) if each.grad is None else each.grad for each in self.weights
        ]
        flat = torch.cat([*(grad.flatten() for grad in grads), loss.flatten()])
        self.worker.summed(flat)
        *parts, total = flat.split([*(grad.numel() for grad in grads), 1])
        for weight, grad, part in zip(self.weights, grads, parts, strict=True):
            weight.grad = grad.copy_(part.view(grad.shape))
        return total

    @torch.no_grad()
    def _validation_loss(self) -> float:
        losses = [self._loss(self._averaged, batch).item() for batch in self._validation_batches]
        return sum(losses) / len(losses)

    @cached_property
    def _validation_batches(self) -> list[Batch]:
        few = self.options.model_copy(update={"batch": min(self.options.batch, _VALIDATION_BATCH)})
        batches = Batches(self.data.validation, few, 1)
        return [batches[step] for step in range(2 * len(batches.sizes))]

    @property
    def _averaged(self) -> Network:
        return self.average.module  # type: ignore[return-value]

    def _state(self) -> dict[str, Any]:
        parts = {name: getattr(self, name).state_dict() for name in _STATEFUL}
        return {**parts, "losses": self.losses, "validation": self.validation}

    def _restore(self, state: dict[str, Any]) -> None:
        # A rehearsal of format 1 lacks the layers that fill. They come last, and start afresh.
        state["optimiser"]["param_groups"][0]["params"] = list(range(len(self.weights)))
        self.optimiser.load_state_dict(state["optimiser"])
        for name in ("network", "average"):
            getattr(self, name).load_state_dict(getattr(self, name).state_dict() | state[name])
        self.losses, self.validation = state["losses"], state["validation"]

    def _card(self) -> dict[str, Any]:
        clip = self.options.clip
        return {
            "architecture": self.architecture,
            "normalisation": f"clipped at and divided by {clip}" if clip else "peak of 1",
            "data": self.data.description,
            "credit": self.options.credit,
            "training": self.options.model_dump(mode="json", exclude={"credit", "start", "mix"}),
            "routine": (REHEARSED if self.network.guided else Routine())._asdict(),
            "start": self.start and self.start.card,
            "validation_loss": self.validation.get(self.options.steps),
        }


_STATEFUL = ("network", "average", "optimiser")
