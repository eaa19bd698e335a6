"""Other imagers, driven on the same data."""
