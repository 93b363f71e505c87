"""Fitting each method on each split, in workers, and keeping the outcomes. Nothing here scores."""
