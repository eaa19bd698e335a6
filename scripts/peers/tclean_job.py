"""Run CASA's tclean with the arguments in a JSON string, and export its images as FITS."""

import json
import sys

from casatasks import exportfits, tclean

arguments = json.loads(sys.argv[1])
tclean(**arguments)
for kind in ("image", "model"):
    name = arguments["imagename"]
    exportfits(f"{name}.{kind}", f"{name}-{kind}.fits")
