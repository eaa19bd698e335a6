"""Pictures of a training run."""

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import uniform_filter1d


def loss_plot(losses: list[float], validation: dict[int, float]) -> Figure:
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="step", ylabel="loss", yscale="log")
    smoothed = uniform_filter1d(losses, max(1, len(losses) // 50))
    axes.plot(np.arange(1, len(losses) + 1), smoothed, label="training, smoothed")
    axes.plot(list(validation), list(validation.values()), "o", label="validation, EMA weights")
    axes.legend()
    return figure


def sample_sheet(samples: np.ndarray) -> Figure:
    """Sixteen images, each with a square-root stretch up to its own peak."""
    figure = Figure(figsize=(8, 8), layout="constrained")
    for axes, sample in zip(figure.subplots(4, 4).flat, samples, strict=True):
        axes.imshow(np.sqrt(sample.clip(0)), origin="lower", cmap="inferno")
        axes.set_axis_off()
    return figure
