"""Test the model of calibration errors and noise against known truths.

python scripts/validate_gains.py [PART...] [--first SEED] [--disks N]

The part `real` needs SCOREIMG_DATA.
"""

import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import skies
from gain_trials import ERRORS, Trial, disks_from_arguments

import scoreimg
from scoreimg.instrument.gain_terms import BASELINE
from scoreimg.sky import ARCSEC, MAS
from scoreimg.visibilities.npz import write_npz
from scoreimg.visibilities.transform import predict
from scoreimg.vlbi.features import Region

SAMPLES = 16


def held(z: np.ndarray) -> str:
    return f"rms {np.sqrt(np.mean(np.square(z))):.2f}σ, worst {np.abs(z).max():.1f}σ"


def scored(name: str, trials: list[Trial], **options: object) -> np.ndarray:
    """Print a row, and return each trial's error."""
    scores = [trial.score(trial.imaged(samples=SAMPLES, **options)) for trial in trials]
    return shown(name, scores)


def shown(name: str, scores: list[dict[str, float]]) -> np.ndarray:
    table = {key: np.array([each[key] for each in scores]) for key in scores[0]}
    print(
        f"{name}: error {table['error'].mean():.4f}; {table['within'].mean():.0%} of apertures "
        f"within 1σ; total flux {held(table['flux'])}, mean {table['flux'].mean():+.2f}σ; "
        f"{table['flagged'].sum():.0f} of {len(scores)} flagged; {table['seconds'].mean():.1f} s",
        flush=True,
    )
    return table["error"]


def compared(errors: np.ndarray, others: np.ndarray) -> None:
    ratios = errors / others
    print(
        f"  {errors.mean() / others.mean():.3f} times the error; disk by disk, a mean of "
        f"{ratios.mean():.3f} and at most {ratios.max():.2f}"
    )


def antennas(seeds: range) -> None:
    clean = [Trial.of(seed, 64) for seed in seeds]
    perfect = scored("no errors, gains off", clean, gains="off")
    compared(scored("no errors", clean), perfect)
    for degrees, amplitude in ERRORS:
        trials = [
            x.with_antenna_errors(s, degrees, amplitude) for s, x in zip(seeds, clean, strict=True)
        ]
        name = f"{degrees}° and {amplitude:.0%}"
        compared(scored(name, trials), perfect)
        if degrees == ERRORS[0][0]:
            compared(scored(f"{name}, gains off", trials, gains="off"), perfect)


def faint(seeds: range) -> None:
    trials = [Trial.of(s, 64, flux="1mJy").with_antenna_errors(s, *ERRORS[0]) for s in seeds]
    off = scored("1 mJy, gains off", trials, gains="off")
    compared(scored("1 mJy", trials), off)


def companions(seeds: range) -> None:
    """A point and an arc of 5σ each, beside a disk that is shrunk to half the field."""
    found = {}
    for seed in seeds:
        empty, rng = Trial.of(seed, 128, flux="1e-9Jy"), np.random.default_rng([seed, 2])
        disk, sky, vis = empty.plus(np.pad(Trial.of(seed, 64).truth, 32)), empty.sky, empty.vis
        place = (sky.east_rad + 1j * sky.north_rad[:, None]) / (46 * sky.pixel_rad)
        place *= np.exp(2j * np.pi * rng.random())
        point = np.abs(place - 1) == np.abs(place - 1).min()
        arc = np.exp(-0.5 * ((np.abs(place) - 1) / 0.03) ** 2 - 0.5 * (np.angle(-place) / 0.2) ** 2)
        shapes = {"point": point * 1.0, "arc": arc}
        for shape in shapes.values():
            shape *= 5 / np.sqrt(vis.weight @ np.abs(predict(shape, sky, vis.u, vis.v)) ** 2)
        clean = disk.plus(sum(shapes.values()))
        spoilt = clean.with_antenna_errors(seed, *ERRORS[0])
        for name, trial, gains in (("perfect gains", clean, "off"), ("20° and 5%", spoilt, "auto")):
            result = trial.imaged(samples=SAMPLES, gains=gains)
            for kind, shape in shapes.items():
                near = np.abs(place - 1) < 0.1 if kind == "point" else shape > 0.02 * shape.max()
                near = Trial(near * 1.0, sky, vis).truth_on(result)
                flux = np.tensordot(result.samples, near) / shape.sum()
                found.setdefault(f"{kind}, {name}", []).append(flux.mean())
    for name, shares in sorted(found.items()):
        error = np.std(shares, ddof=1) / np.sqrt(len(shares))
        print(f"{name}: {np.mean(shares):.2f} ± {error:.2f} of its flux")


def executions(seeds: range) -> None:
    """As three bare tables, 25 mas from each other and 10% apart. That is about a beam."""
    scores, z = {"aligned": [], "apart": [], "apart, gains off": []}, []
    for seed in seeds:
        rng, clean = (
            np.random.default_rng([seed, 3]),
            Trial.of(seed, 64, executions=3, hours=1, longest_baseline="13km"),
        )
        which = np.arange(len(clean.vis)) * 3 // len(clean.vis)
        turns = np.exp(2j * np.pi * (np.arange(3) / 3 + rng.random()))
        offsets, scales = 25 / 3**0.5 * turns, rng.permutation([-0.1, 0, 0.1])
        cycles = (clean.vis.u * offsets.real[which] + clean.vis.v * offsets.imag[which]) * MAS
        apart = clean.with_gains(scales[which] + 2j * np.pi * cycles)
        scores["aligned"].append(clean.score(clean.imaged(samples=SAMPLES, gains="off")))
        with TemporaryDirectory() as folder:
            paths = [Path(folder, f"{each}.npz") for each in range(3)]
            for each, path in enumerate(paths):
                write_npz(path, apart.vis[which == each])
            off, result = (apart.imaged(paths, samples=SAMPLES, gains=x) for x in ("off", "auto"))
        scores["apart, gains off"].append(apart.score(off))
        scores["apart"].append(apart.score(result))
        truths = {"scale": np.exp(scales), "east_mas": offsets.real, "north_mas": offsets.imag}
        for each, found in enumerate(result.summary()["executions"].values()):
            z.append([(found[k]["mean"] - x[each]) / found[k]["std"] for k, x in truths.items()])
    errors = [shown(name, each) for name, each in scores.items()]
    compared(errors[1], errors[0])
    compared(errors[2], errors[0])
    print(f"scales: {held(np.array(z)[:, 0])}; offsets: {held(np.array(z)[:, 1:])}")


def noise(seeds: range) -> None:
    faults = {
        "Hanning": {"channels": 16, "hanning": True},
        "outliers": {"outliers": 0.001},
        "wild weights": {"wild_weights": 5},
        "wrong weights": {"channels": 4, "weight_error": 0.7},
        "copies": {"copies": 0.02},
    }
    faults["all, with gains"] = {"phase_error": 20, "amplitude_error": 0.05}
    for options in reversed(list(faults.values())):
        faults["all, with gains"] |= options
    for name, options in faults.items():
        scores, ratios = [], []
        for seed in seeds:
            trial = Trial.of(seed, 64, noise="20uJy", hours=1, **options)
            scores.append(trial.score(result := trial.imaged(samples=SAMPLES)))
            ratios.append(result.plan.noise_jy / 20e-6)
        shown(name, scores)
        print(f"  the noise is {min(ratios):.3f} to {max(ratios):.3f} of the truth")


def real(seeds: range) -> None:
    folder = skies.data_folder() / "alma"
    with (
        TemporaryDirectory() as scratch,
        tarfile.open(folder / "hd142527/band9_raw.ms.tar.gz") as x,
    ):
        x.extractall(scratch, filter="data")
        for path in (folder / "hd142527/band9.uvfits", *Path(scratch).glob("*.ms")):
            result = scoreimg.sample_posterior(path)
            sky, flux, blurred = result.sky, result.flux_jy, result.beam.blur(result.samples)
            far = np.hypot(sky.east_rad, sky.north_rad[:, None]) > 2.2 * ARCSEC
            outer = flux - Region(0, 0, 1.75 * ARCSEC).flux(result.samples, sky)
            print(
                f"{path.name}: {flux.mean():.2f} ± {flux.std(ddof=1):.2f} Jy, {outer.mean():.2f} ± "
                f"{outer.std(ddof=1):.2f} beyond 1.75″; beyond 2.2″ at most "
                f"{(blurred.mean(0) / blurred.std(0, ddof=1))[far].max():.1f}σ.",
                result.fit.verdict,
            )
    print("DoAr 33:", scoreimg.sample_posterior(folder / "doar33/short_baselines.npz").fit.verdict)


def baselines(seeds: range) -> None:
    """Hold out each fifth of HD 142527's baselines, and predict their rows and their means."""
    vis = scoreimg.read(skies.data_folder() / "alma/hd142527/band9.uvfits")
    stations, rng = vis.stations[1], np.random.default_rng(seeds[0])
    pair = np.unique(np.sort(stations, 0), axis=1, return_inverse=True)[1]
    fifth = (rng.permutation(pair.max() + 1) % 5)[pair]
    turned = stations[0] > stations[1]
    for gains in ("auto", "off"):
        z = {"rows": [], "means by baseline and execution": []}
        for each in range(5):
            out, result = (
                fifth == each,
                scoreimg.sample_posterior(vis[fifth != each], gains=gains, samples=SAMPLES),
            )
            plan, rows = result.plan, result.plan.noise.applied_to(vis[out])
            schedule = plan.observation.schedule
            execution = schedule.execution[schedule.intervals(rows)]
            group = np.unique([execution, pair[out]], axis=1, return_inverse=True)[1]
            drawn = plan.instrument.ideal(plan.field, result.samples * plan.primary_beam, rows)
            if result.gains:
                drawn *= np.exp(
                    result.gains.terms.log_gains(rows, result.gains.values[:, :SAMPLES]).T
                )
            drawn, data = (np.where(turned[out], x.conj(), x) for x in (drawn, rows.vis))
            if result.gains:  # A baseline that was never seen has its term from the prior.
                widths = plan.instrument.gains.widths[:, BASELINE] * [1, 1j]
                drawn *= np.exp(rng.normal(size=(len(drawn), group.max() + 1, 2)) @ widths)[
                    :, group
                ]
            mean = (group == np.arange(group.max() + 1)[:, None]) * rows.weight
            mean /= (weight := mean.sum(1))[:, None]
            cases = (drawn, data, rows.weight), (drawn @ mean.T, mean @ data, weight)
            for name, (models, seen, precision) in zip(z, cases, strict=True):
                for part in (np.real, np.imag):
                    variance = part(models).var(0, ddof=1) * (1 + 1 / len(models)) + 1 / precision
                    z[name] += list(part(seen - models.mean(0)) / np.sqrt(variance))
        for name, values in z.items():
            inside = [f"{np.mean(np.abs(values) < limit):.0%}" for limit in (1, 2)]
            print(f"gains {gains}, {len(values)} {name}: {' and '.join(inside)} within 1σ and 2σ")


if __name__ == "__main__":
    every = (antennas, faint, companions, executions, noise, real, baselines)
    parts = {part.__name__: part for part in every}
    given = disks_from_arguments(__doc__, list(parts))
    for name in given.parts:
        parts[name](given.seeds)
