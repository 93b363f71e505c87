"""Score methods on a tier of the field benchmark, and put their rows among the published scores.

Without methods it makes every row again. It prints no score, and a run that was broken off resumes.
"""

import argparse
from importlib import metadata
from pathlib import Path

import attrs

import tlkit
from tlkit_datasets.field import HERE, TIERS

_PLAIN = "reference source-only standardise prior-em"
_SKADA = (  # From the quickest to the slowest.
    "discriminator neighbours gaussian monge kliep coral linear-ot sa jcpot ot-labels ot density "
    "kmm mmd-tars entropic-ot class-ot tca jdot dasvm tjm"
)
METHODS = {
    "classes": {
        "field-unlabelled": f"{_PLAIN} auto rtl combat coral linear-ot reweight sa gfk tca jda "
        f"meda spl {' '.join(f'skada-{name}' for name in _SKADA.split())}",
        "field-reshared": f"{_PLAIN} auto rtl",
        "field-shares": "reference prior-em auto",
        "field-shots": "reference source-only target-only pooled auto rtl em-slgmm tradaboost",
    },
    "values": {
        "field-unlabelled": "reference source-only auto di-pls coral",
        "field-shots": "reference target-only pooled auto gp-correction slope-bias",
        "field-pairs": "reference auto ds pds sst epo",
    },
}


def publish(tier: str, protocol: str, methods: list[str], work: Path, jobs: int | None) -> None:
    """The rows that are published already join the comparison, and so stay in the file."""
    out = work / tier / protocol
    results = tlkit.compare(methods, dataset=tier, protocol=protocol, out=out, jobs=jobs)
    if results.left_out:
        raise SystemExit(f"Nothing was published, as this was left out: {results.left_out}")
    if failed := {t.method for t in results.trials if t.status not in ("ok", "skipped")}:
        print(f"Some trials of {', '.join(sorted(failed))} failed. See {out}")
    # Times say more of this machine than of a method.
    trials = [attrs.evolve(trial, fit_seconds=None, peak_mib=None) for trial in results.trials]
    bridged = results.versions | {name: metadata.version(name) for name in ("skada", "POT")}
    entries = [
        attrs.evolve(e, versions=bridged) if e.name.startswith("skada-") and not e.published else e
        for e in results.entries
    ]
    (folder := HERE / "scores" / tier).mkdir(parents=True, exist_ok=True)
    results = attrs.evolve(results, trials=trials, entries=entries)
    results.publish(folder / f"{protocol}.json.gz")
    print(f"{tier}, {protocol}: published {', '.join(methods)}", flush=True)


if __name__ == "__main__":
    responses = {tier.name: tier.response for tier in TIERS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tier", choices=responses)
    parser.add_argument("methods", nargs="*")
    parser.add_argument("--protocol", help="by default each one that lists the method")
    parser.add_argument("--work", type=Path, default="build/field", help="where trials are kept")
    parser.add_argument("--jobs", type=int)
    given = parser.parse_args()
    listed = {protocol: names.split() for protocol, names in METHODS[responses[given.tier]].items()}
    if given.tier == "field-values-test":  # It has no paired samples.
        del listed["field-pairs"]
    if given.protocol:
        listed = {given.protocol: given.methods or listed[given.protocol]}
    if unlisted := set(given.methods).difference(*listed.values()):
        parser.error(f"name a --protocol for {', '.join(sorted(unlisted))}")
    for protocol, names in listed.items():
        if methods := [name for name in names if name in (given.methods or names)]:
            publish(given.tier, protocol, methods, given.work, given.jobs)
