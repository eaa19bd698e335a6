"""The forward model: from a sky to the rows that a telescope stores."""
