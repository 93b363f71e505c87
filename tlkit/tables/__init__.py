"""Users' files and frames: one path for `fit`, `predict`, `compare` and `diagnose`.

A reader's contents (`files`) become a `table` of `cells`, whose columns get `roles`. The features
of all tables are chosen together, as a `schema` that makes matrices, and these become `domains`.
"""
