import pytest


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def deciding():
    """The name of the first of some rules that applies, with its verdict."""

    def first(rules, *evidence):
        verdicts = ((rule.__name__, rule(*evidence)) for rule in rules)
        return next((found for found in verdicts if found[1] is not None), (None, None))

    return first
