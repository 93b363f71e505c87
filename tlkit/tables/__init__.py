"""Users' files, model files and text.

A file becomes a `table` (by one of the `formats`), then a `sheet` whose columns have roles, then a
matrix through a `schema`. `domains` does this for a source and a target together.
"""
