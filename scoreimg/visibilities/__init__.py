"""The Visibilities type, its readers, its noise and its simulation."""
