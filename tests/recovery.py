"""Tries to read given rows back from a model file, as someone who was sent it might."""

import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
from scipy.spatial.distance import cdist

import tlkit


def recovered(model, rows):
    """The share of `rows` (dense, and at least 10) that the model's file gives away.

    A row counts if a stored table has it, either as given or at any stage of the model's work on
    it. All count if a table with a row for each is a linear function of them, or they of it.
    """
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter("ignore", tlkit.RowsWarning)
        model.save(path := Path(folder, "m.tlkit"))
        with np.load(path) as archive:
            arrays = [a for a in archive.values() if a.ndim > 1 and a.dtype.kind == "f"]
        views = _views(tlkit.load(path), np.asarray(rows, float))
    tables = [np.nan_to_num(t.reshape(-1, t.shape[-1])) for a in arrays if a.size for t in (a, a.T)]
    if any(len(table) == len(rows) and _are_related(table, rows) for table in tables):
        return 1.0
    found = np.zeros(len(rows), bool)
    for view in views:
        apart = cdist(view, view)
        nearest = np.sort(apart, axis=1)[:, 1]
        for table in (table for table in tables if table.shape[1] == view.shape[1]):
            is_stored = cdist(view, table).min(axis=1) < 0.01 * nearest
            found |= is_stored & (nearest > 1e-3 * apart.mean())
    return float(found.mean())


def _views(model, rows):
    """Each table of these rows that a function returns while the model answers, but for answers."""
    views = {id(rows): rows}

    def note(frame, event, value):
        if event == "return" and isinstance(value, np.ndarray) and value.ndim == 2:
            views[id(value)] = value

    questions = model.predict, model.unfamiliar, model.transform
    for ask in *questions, lambda X: model.transform(X, "source"):
        sys.setprofile(note)
        try:
            ask(rows)
        except tlkit.InputError:
            pass
        finally:
            sys.setprofile(None)
    views = [v for v in views.values() if len(v) == len(rows) and v.dtype.kind == "f"]
    views = [v for v in views if v.shape[1] > 1 and np.isfinite(v).all()]
    return [v for v in views if v is rows or not _are_answers(v, model)]


def _are_answers(view, model):
    """Shares, or centred scores of the classes, which meet a table of coefficients by chance."""
    are_scores = view.shape[1] == model.response.size and np.allclose(view.sum(axis=1), 0)
    return are_scores or np.allclose(view.sum(axis=1), 1)


def _are_related(table, rows):
    for given, wanted in (table, rows), (rows, table):
        given, wanted = given - given.mean(axis=0), wanted - wanted.mean(axis=0)
        if given.shape[1] < len(given) / 2 and wanted.any():
            errors = wanted - given @ np.linalg.lstsq(given, wanted)[0]
            if np.sum(errors**2) < 0.02 * np.sum(wanted**2):
                return True
    return False
