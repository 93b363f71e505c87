"""Which figures a comparison gets, and saving them. Only the charts and this need matplotlib."""

import contextlib
import io
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import attrs

from tlkit.core.errors import InputError, optional_import, unknown
from tlkit.store.atomic import replacing
from tlkit.study.names import Numbering, slug
from tlkit.study.records import Findings

with optional_import("matplotlib", "draw figures"):
    import matplotlib
    from matplotlib.figure import Figure

    from tlkit.study.output import model_charts as models
    from tlkit.study.output import score_charts as scores

_OF_THE_STUDY = (
    scores.learning_curves,
    *(models.confusion_matrices, models.embedding),
    *(models.predicted_against_true, models.residuals, models.reliability, models.convergence),
)
_OF_A_CONDITION = (
    *(scores.ranking, scores.score_against_time, scores.gain_by_task, scores.critical_difference),
    *(scores.sensitivity, scores.heat_maps, scores.dataset_sweep),
)
_FORMATS = "svg", "pdf", "png"
_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,  # Names are text, whatever they hold.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.hashsalt": "tlkit",  # The same results give the same file.
    "pdf.fonttype": 42,  # TrueType, which publishers ask for.
}


@attrs.frozen
class Drawing:
    name: str
    caption: str
    condition: str | None
    figure: Figure


def figures(results: Findings) -> list[Drawing]:
    """A chart's docstring is its caption. One that has nothing to show gives None."""
    drawn: list[tuple[Any, str | None, Figure | None]] = []
    with _styled():
        drawn += [(chart, None, chart(results)) for chart in _OF_THE_STUDY]
        for condition in results.conditions:
            drawn += [(c, condition.name, c(results, condition)) for c in _OF_A_CONDITION]
    unique = Numbering()
    return [
        Drawing(unique(slug(f"{chart.__name__} {name or ''}")), chart.__doc__ or "", name, figure)
        for chart, name, figure in drawn
        if figure is not None
    ]


def as_svg(figure: Figure) -> str:
    """An element for a web page, whose text can be searched."""
    text = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        _save(figure, text, "svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return text.getvalue()[text.getvalue().index("<svg") :]


def save_figures(results: Findings, folder: Path, format: str) -> list[Path]:
    if format not in _FORMATS:
        raise unknown("figure format", format, _FORMATS)
    try:
        folder.mkdir(exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {folder}: {error.strerror}.") from None
    paths = []
    for drawing in figures(results):
        paths.append(folder / f"{drawing.name}.{format}")
        with replacing(paths[-1]) as file:
            _save(drawing.figure, file, format, dpi=200)
    return paths


def _save(figure: Figure, file: IO[Any], format: str, **options: Any) -> None:
    with _styled():  # With bbox_inches="tight", it would draw the figure twice.
        figure.savefig(
            file, format=format, bbox_inches=figure.get_tightbbox().padded(0.1), **options
        )


@contextlib.contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # About glyphs, and room for long names.
        yield
