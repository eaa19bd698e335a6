"""Each option, declared once for the command line, TOML files, Python and summary.json.

These modules import nothing heavy, so that `--help` answers at once.
"""
