"""A researcher writes a multi-source method, and gets a paper's table, tests and bibliography."""

from pathlib import Path

import numpy as np
import pandas as pd

from tlkit.testing import blobs

ONE_SOURCE = "        X, y = task.source.X, task.source.y\n"
EACH_SOURCE_CENTRED = """\
        X = np.vstack([rows.X - rows.X.mean(axis=0) for rows in task.sources.values()])
        y = np.concatenate([rows.y for rows in task.sources.values()])
"""
NAME = '    name = "my-method"\n'
PAPER = '    papers = (tlkit.Paper("Anonymous, Centring every site, 2027."),)\n'


def test_a_new_method_goes_from_a_template_to_a_paper(terminal):
    Path("sites").mkdir()
    rng = np.random.default_rng(0)
    for site in range(7):
        X, y = blobs(shift=0).source
        rows = X + rng.normal(scale=0.5, size=X.shape) + rng.normal(scale=4, size=6)
        table = pd.DataFrame(rows.round(3), columns=list("abcdef")).assign(label=y)
        table.to_csv(f"sites/site{site}.csv", index=False)

    terminal("tlkit new my-method")
    file = Path("my-method/tlkit_plugin_my_method/__init__.py")
    file.write_text(
        file.read_text().replace(ONE_SOURCE, EACH_SOURCE_CENTRED).replace(NAME, NAME + PAPER)
    )
    plugin = f"--plugin {file.as_posix()}"
    terminal(f"tlkit check my-method {plugin}")

    study = f"--dataset sites --task leave-one-out {plugin} --out run"
    terminal(f"tlkit compare my-method coral combat {study}")
    summary = pd.read_json("run/results.json", typ="series").summary
    scores = {row["method"]: row["scores"]["accuracy"] for row in summary}
    assert scores["my-method"] > 0.95 > 0.8 > scores["source-only"]

    latex = terminal("tlkit report run --against source-only --figures pdf --format latex").stdout
    assert all(word in latex for word in (r"\caption", r"\label", r"\textbf", "site6"))
    assert "0.047" in latex  # The exact p of seven wins, 2 / 2⁷, with Holm's factor of 3.
    assert Path("run/figures/critical-difference.pdf").read_bytes().startswith(b"%PDF")
    references = Path("run/references.bib").read_text("utf-8")
    assert all(word in references for word in ("Centring every site", "Saenko", "Johnson"))

    # A reviewer asks for one more method, and nothing else runs again.
    more = terminal("tlkit compare my-method coral combat sa --config run --out run")
    assert "Reused 28 of 35 trials" in more.stderr
