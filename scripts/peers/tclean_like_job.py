"""Run CASA's tclean on real data, with the arguments in a JSON string, and export its image."""

import json
import sys

from casatasks import exportfits, importuvfits, tclean, uvcontsub

arguments = json.loads(sys.argv[1])
if not arguments["vis"].endswith(".ms"):
    importuvfits(arguments["vis"], "data.ms")
    arguments["vis"] = "data.ms"
if free := arguments.pop("line_free"):
    uvcontsub(arguments["vis"], "line.ms", fitspec=free)
    arguments["vis"] = "line.ms"
tclean(imagename="clean", **arguments)
exportfits("clean.image", "clean.fits")
