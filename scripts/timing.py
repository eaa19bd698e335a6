"""Time a feature in a process of its own, through the command line and through Python."""

import json
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

# The clock starts once the libraries are loaded, as they are in a notebook.
_CALL = """
import json, sys, time, scoreimg
name, given, options = json.loads(sys.argv[1])
function, start = getattr(scoreimg, name), time.perf_counter()
function(*given, **options)
print(time.perf_counter() - start)
"""


def report(job: str, way: str, seconds: float, gigabytes: float | None = None) -> float:
    memory = f"{gigabytes:.2f} GB" if gigabytes else ""
    print(f"| {job} | {way} | {seconds:.2f} s | {memory} |", flush=True)
    return seconds


def measured(command: Sequence[object]) -> tuple[float, float, str]:
    """Seconds, peak gigabytes, and what was printed.

    GNU time measures the memory: a direct child would inherit this process's peak.
    """
    with NamedTemporaryFile("r") as peak, TemporaryDirectory() as folder:
        timed = ["time", "--format=%M", f"--output={peak.name}", *map(str, command)]
        start = time.perf_counter()
        done = subprocess.run(timed, cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{command} failed:\n{done.stderr}")
        return time.perf_counter() - start, int(peak.read()) * 1024 / 1e9, done.stdout


def peer(job: str, name: str, command: Sequence[object]) -> float:
    return report(job, name, *measured(command)[:2])


def through_command(job: str, name: str, *given: object, **options: object) -> float:
    flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
    flags += [] if name == "inspect" or "out" in options else ["--out=out"]
    command = [sys.executable, "-m", "scoreimg", name.replace("_", "-"), *given, *flags]
    return peer(job, "command", command)


def through_python(job: str, name: str, *given: object, **options: object) -> float:
    given = (list(given),) if name == "movie" else given
    options |= {"out": "out"} if name == "train_prior" else {}
    call = json.dumps([name, given, options], default=Path.__fspath__)
    _, gigabytes, printed = measured([sys.executable, "-c", _CALL, call])
    return report(job, "Python", float(printed.split()[-1]), gigabytes)


def both_ways(job: str, name: str, *given: object, **options: object) -> float:
    """The command's time."""
    through_python(job, name, *given, **options)
    return through_command(job, name, *given, **options)
