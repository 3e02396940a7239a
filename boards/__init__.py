"""One data file per board and radio."""
