"""The FG table of a UVFITS file, where AIPS keeps the flags that it has not yet applied."""

import numpy as np
from astropy.io import fits
from astropy.time import Time


def flags_of(
    file: fits.HDUList, antennas: np.ndarray, subarray: np.ndarray, shape: tuple[int, ...]
) -> np.ndarray:
    """A mask of `shape`, (group, IF, channel, hand). `antennas` is (2, group), by number.

    As in AIPS, the table of the highest version counts, and a zero stands for all.
    """
    flags, groups = np.zeros(shape, bool), file[0].data
    tables = [hdu for hdu in file if hdu.name == "AIPS FG"]
    if not tables:
        return flags
    julian = groups.par("DATE").astype(float)
    date = str(file[0].header.get("DATE-OBS", ""))[:10]
    # Its times count from the midnight that begins the observation.
    days = julian - (Time(date).jd if "-" in date else np.floor(julian.min() - 0.5) + 0.5)
    labels = {"SUBARRAY": subarray}
    for column, parameter in (("SOURCE", "SOURCE"), ("FREQ ID", "FREQSEL")):
        if parameter in groups.parnames:
            labels[column] = groups.par(parameter)
    for flag in max(tables, key=lambda hdu: hdu.ver).data:
        start, end = flag["TIME RANGE"]
        chosen = (start <= days) & (days <= end) | (start == end == 0)
        for column, values in labels.items():
            chosen &= (flag[column] <= 0) | (values == flag[column])
        for antenna in flag["ANTS"]:
            chosen &= (antenna == 0) | (antennas == antenna).any(0)
        if flag["ANTS"][0] == flag["ANTS"][1] != 0:
            chosen &= antennas[0] == antennas[1]
        ifs, channels = (slice(max(a, 1) - 1, b or None) for a, b in (flag["IFS"], flag["CHANS"]))
        flags[chosen, ifs, channels] |= flag["PFLAGS"][: shape[-1]]
    return flags
