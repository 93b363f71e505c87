"""What changed between two domains, how far to trust a model, and which rows to label.

`diagnose` and `suggest` both read the user's data as a `sampled` task, and ask its `models`.
`diagnose` then compares the `features`, and makes `estimates`. Its `assessment` is plain data,
which `wording` and `rendering` turn into text, JSON and a page.
"""
