"""FITS files, plots and reports."""
