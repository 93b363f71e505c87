"""Model files: an archive of arrays and JSON, its codec, and upgrades from earlier formats."""
