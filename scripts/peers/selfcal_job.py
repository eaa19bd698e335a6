"""Self-calibrate as CASA's guide does, with tclean's arguments in a JSON string.

Phases are solved over ever shorter times against ever deeper images, and then amplitudes. A weak
solution leaves its data as they were.
"""

import json
import sys

from casatasks import applycal, clearcal, gaincal, imstat, tclean

# The depth of CLEAN in units of the residual's rms, what is solved, and over what time.
ROUNDS = [(6, "p", "inf"), (5, "p", "1200s"), (4, "p", "int"), (3, "p", "int"), (3, "p", "int")]
ROUNDS += [(2, "ap", "inf"), (2, "ap", "int")]

arguments = json.loads(sys.argv[1]) | {"datacolumn": "corrected", "savemodel": "modelcolumn"}
ms, thermal_jy, applied = arguments["vis"], float(arguments["threshold"][:-2]) / 2, []
clearcal(ms)
for number, (depth, mode, interval) in enumerate(ROUNDS):
    name = f"{arguments['imagename']}{number}"
    tclean(**arguments | {"imagename": name, "niter": 1, "gain": 1e-6, "savemodel": "none"})
    threshold = imstat(f"{name}.residual")["max"][0]
    # An image's rms shows only once its source is cleaned, so the threshold falls in steps.
    while True:
        threshold /= 4
        rms = max(thermal_jy, 1.48 * imstat(f"{name}.residual")["medabsdevmed"][0])
        steps = {"threshold": f"{max(threshold, depth * rms)}Jy", "calcpsf": False}
        tclean(**arguments | {"imagename": name, "calcres": False, "mask": ""} | steps)
        if threshold < depth * rms:
            break
    earlier = applied if mode == "ap" else []
    table = f"{name}.gains"
    options = {"gaintype": "T", "refant": "0", "minsnr": 3, "solnorm": mode == "ap"}
    gaincal(ms, table, calmode=mode, solint=interval, gaintable=earlier, **options)
    applied = [*earlier, table]
    applycal(ms, gaintable=applied, calwt=False, applymode="calonly", flagbackup=False)
