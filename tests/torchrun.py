"""Start processes as a user's torchrun would, on this machine's loopback."""

import subprocess
import sys


def in_two_processes(*arguments):
    """What they print."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    loopback = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    command = [*launcher, *loopback, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed, _ = process.communicate(timeout=300)  # Processes out of step wait for days.
        finally:
            process.terminate()  # which, unlike a kill, lets it stop them
    assert process.returncode == 0
    return printed
