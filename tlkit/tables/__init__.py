"""Users' files and frames: one path for `fit`, `predict`, `compare` and `diagnose`.

One of the `formats` gives a `table` of `cells`. Its columns get roles in a `sheet`. The `features`
of all sheets are chosen together, as a `schema` that makes matrices, and these become `domains`.
"""
