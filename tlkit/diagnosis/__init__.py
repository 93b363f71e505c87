"""What changed between two domains, how far to trust a model, and which rows to label.

`diagnose` and `suggest` both read the user's data as a `sampled` task, and fit `references`.
`diagnose` then compares the `features`, and makes `estimates` for the `evaluated` model. Its
`findings` are plain data, which `wording` and `rendering` turn into text, JSON and a page.
"""
