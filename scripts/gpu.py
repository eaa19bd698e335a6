"""Run the CUDA tests, then time the GPU. It needs no peers and no real data.

python scripts/gpu.py
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from peers import paper_network
from skies import saved_disk
from timing import both_ways, report

SAMPLES = 360

if __name__ == "__main__":
    print(torch.cuda.get_device_name(), flush=True)
    tests = [sys.executable, "-m", "pytest", "-n", "auto", "--dist", "load", "-k", "cuda"]
    files = ["tests/test_cuda.py", "tests/posterior/test_tilted.py"]
    failed = subprocess.run([*tests, *files], cwd=Path(__file__).parents[1]).returncode
    with TemporaryDirectory() as folder:
        vis, grid = saved_disk(Path(folder), 256)
        job = f"{SAMPLES} samples at 256²"
        ours = both_ways(job, "sample_posterior", vis, samples=SAMPLES, **grid) / SAMPLES
    theirs = report("one sample at 256²", "Dia et al.", paper_network.seconds_a_sample())
    print(f"A sample takes {theirs / ours:.0f} times less time.")
    sys.exit(failed)
