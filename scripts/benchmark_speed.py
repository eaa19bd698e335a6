"""Time a 256² sample beside the paper's 4,000 network calls, in one run. Use an idle machine.

python scripts/benchmark_speed.py [--samples 32] [--prior disks]
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from score_models import NCSNpp

import scoreimg
from scoreimg.hardware import best_device

PAPER_CALLS = 4000


def seconds_a_call(device: torch.device) -> float:
    """The fastest of a few calls of the paper's network, after one to warm up."""
    network = NCSNpp(nf=64, ch_mult=(1, 2, 2, 2)).eval().to(device)
    batch = 1 if device.type == "cpu" else 16
    t, x = torch.full((batch,), 0.5, device=device), torch.randn(batch, 1, 256, 256, device=device)
    times = []
    with torch.no_grad():
        for _ in range(4):
            start = time.perf_counter()
            network(t, x).cpu()
            times.append((time.perf_counter() - start) / batch)
    return min(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=32)
    parser.add_argument("--prior", default="disks")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        observed = scoreimg.simulate(size=256, longest_baseline="13km", noise="13uJy", flux="0.3Jy")
        observed.save(folder)
        command = [
            sys.executable,
            "-m",
            "scoreimg",
            "sample-posterior",
            folder / "visibilities.npz",
        ]
        flags = ["--size=256", f"--pixel={observed.sky.pixel_rad}rad", f"--out={folder}"]
        chosen = [f"--samples={options.samples}", f"--prior={options.prior}"]
        start = time.perf_counter()
        subprocess.run([*command, *flags, *chosen], check=True)
        ours = (time.perf_counter() - start) / options.samples
    peak_gb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    device = best_device()
    paper = PAPER_CALLS * seconds_a_call(device)
    print(f"device {device}, {torch.get_num_threads()} threads, {options.samples} samples")
    print(f"paper's method: {paper:.0f} s a sample")
    print(f"scoreimg, the whole command: {ours:.2f} s a sample, peak memory {peak_gb:.2f} GB")
    print(f"ratio: {paper / ours:.0f}")


if __name__ == "__main__":
    main()
