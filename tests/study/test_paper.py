"""What goes into a paper: its table, its references and its figures."""

import re
import shutil
import subprocess
import types

import attrs
import numpy as np
import pytest

import tlkit
from study.helpers import SOURCE, Base, Reader, compare, from_one_source, target
from tlkit.study.formats import fields_of


@attrs.frozen(kw_only=True)
class Tunable(Reader):
    name = "tunable"
    form = "with the L2,1 loss"
    papers = (
        tlkit.Paper(
            authors="Müller and A. van der Berg and Bo Li III and others",
            title="A 100% title, cut",
            venue="ICML",
            year=2020,
        ),
        tlkit.Paper("Some {unbalanced text @ no_year", "https://example.org/a_b"),
    )
    noise: float = tlkit.param(0.0, "Share of answers that are drawn at random.")

    def fit(self, task, rng):
        def shares(X):
            ones = np.where(rng.random(len(X)) < self.noise, 0.2, X[:, self.column].clip(0, 1))
            return np.c_[1 - ones, ones]

        return types.SimpleNamespace(
            predict=lambda X: shares(X).argmax(1), predict_proba=shares, trace={"loss": [9, 3, 1]}
        )


@pytest.fixture(scope="module")
def results():
    rng = np.random.default_rng(0)
    targets = [target(rng, [0.9 - n / 10, 0.8, 0.6], 100)[0] for n in range(6)]
    methods = [{"name": Tunable, "column": [1, 2], "noise": [0.1, 0, 0.5]}, Base]
    return compare(methods, dataset=from_one_source(targets, name="a_b&c"), seed=[0, 1, 2])


def test_the_table_has_each_task_s_mean_and_deviation_the_best_in_bold_and_an_average(results):
    lines = [line for line in results.render("markdown").splitlines() if line.startswith("|")]
    header, _, *rows = (line[2:-2].replace("\\", "").split(" | ") for line in lines[:9])
    scores = 100 * results.to_frame().pivot(index=["seed", "target"], columns="method").accuracy
    for row, target_name in zip(rows, [*"012345", None], strict=True):
        by_seed = (
            scores.groupby("seed").mean()
            if target_name is None
            else scores.xs(target_name, level=1)
        )
        assert row[0] == ("Average" if target_name is None else f"s → {target_name}")
        for method, cell in zip(header[1:], row[1:], strict=True):
            mean, deviation = map(float, cell.strip("*").split(" ± "))
            assert (mean, deviation) == pytest.approx(
                (by_seed[method].mean(), by_seed[method].std()), abs=0.051
            )
            assert cell.startswith("**") == np.isclose(by_seed[method].mean(), by_seed.mean().max())


def test_every_table_says_which_form_of_a_method_ran(results):
    for name in "table", "markdown", "latex", "csv", "json":
        assert "with the L2,1 loss" in results.render(name)


def test_the_latex_and_the_references_compile_and_fit_the_page(results, tmp_path):
    if not (shutil.which("pdflatex") and shutil.which("bibtex")):
        pytest.skip("needs pdflatex and bibtex on the PATH")
    (tmp_path / "references.bib").write_text(results.render("bibtex"), "utf-8")
    body = results.over("all").render("latex") + "\n" + r"See \ref{tab:a-b-c}. \nocite{*}"
    body += r"\bibliographystyle{plain}\bibliography{references}"
    start, end = r"\documentclass{article}\usepackage{booktabs}\begin{document}", r"\end{document}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{body}\n{end}", "utf-8")
    latex = ["pdflatex", "-halt-on-error", "-draftmode", "paper"]
    for command in latex, ["bibtex", "paper"], latex:
        log = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert not any(word in log for word in (b"Overfull", b"too large", b"undefined", b"multiply"))
    assert (tmp_path / "paper.bbl").read_text("utf-8").count(r"\bibitem") == 2


def test_a_paper_becomes_fields():
    assert fields_of(Tunable.papers[0]) == (
        "inproceedings",
        {
            "author": "Müller and A. van der Berg and Li, III, Bo and others",
            "title": r"{A 100\% title, cut}",
            "booktitle": "ICML",
            "year": "2020",
        },
    )


def test_a_key_starts_with_the_surname_and_an_organisation_stays_whole():
    papers = (
        tlkit.Paper(authors=["Ann Lee", "Bo Li"], title="The end", year=2001),
        tlkit.Paper(authors="Ann Lee", title="End", year=2001),
        tlkit.Paper(authors="{Acme Research}", title="X", year=2002),
    )
    assert str(papers[0]) == "Ann Lee and Bo Li, The end, 2001."
    cited = type("Cited", (Reader,), {"papers": papers})
    found = compare(cited, source=SOURCE, target=target(np.random.default_rng(0), 1)[0])
    bibtex = found.render("bibtex")
    assert re.findall(r"@misc\{(.*),", bibtex) == ["lee2001end", "lee2001end-2", "acme2002x"]
    assert "author = {{Acme Research}}" in bibtex


def test_every_built_in_paper_has_authors_and_a_title():
    components = tlkit.Registry.discover().components.values()
    papers = {paper for component in components for paper in component.papers}
    assert [p.citation for p in papers if not (p.authors and p.title)] == []
    of_methods = {paper for c in components if c.kind != "dataset" for paper in c.papers}
    assert [p.citation for p in of_methods if not p.year] == []


def test_parameters_are_columns(results):
    frame = results.to_frame().query("method == 'tunable[column=2,noise=0.5]'")
    assert frame[["tunable.column", "tunable.noise"]].drop_duplicates().values.tolist() == [
        [2, 0.5]
    ]
    assert set(results.to_frame("summary")["transductive.repeats"]) == {1}


def test_the_figures_show_the_scores_and_each_has_a_legend(results):
    figures = results.figures()
    for name, figure in figures.items():
        assert any(a.get_legend() or a.get_label() == "<colorbar>" for a in figure.axes), name
    scores = {summary.method: 100 * summary.scores["accuracy"] for summary in results.summary}
    grid = [[scores[f"tunable[column={c},noise={n}]"] for n in (0.0, 0.1, 0.5)] for c in (1, 2)]
    np.testing.assert_allclose(figures["heat-maps"].axes[0].images[0].get_array(), grid)
    curves = [bars[0].get_ydata() for bars in figures["sensitivity"].axes[1].containers]
    np.testing.assert_allclose(np.array(curves, float), grid)
    assert list(figures["convergence"].axes[0].lines[0].get_ydata()) == [9, 3, 1]
    _, right, rows = np.array(results.details.reliability[best := results.summary[0].method]).T
    assert 100 * np.average(right, weights=rows) == pytest.approx(scores[best], abs=0.01)
