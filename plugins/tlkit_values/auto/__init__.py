"""`auto-values` and `gp-correction`: an average of source models, corrected from the shots.

`fitting` runs the steps: it fits the `source_models`, which are `members` of an average, applies
the `correction`, and folds all into one map.
"""
