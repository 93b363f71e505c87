"""Tasks as users write them: `SOURCE:TARGET`, or `A+B:C` for several sources."""

from collections.abc import Collection, Sequence

from tlkit.core.errors import InputError, listing, unknown


def split_task(task: str | Sequence[str], names: Collection[str]) -> tuple[list[str], str]:
    """The sources and the target, among domains whose `names` may hold `+` or `:` themselves."""
    if isinstance(task, str):
        cuts = [(task[:n], task[n + 1 :]) for n, letter in enumerate(task) if letter == ":"]
        task = next((cut for cut in cuts if cut[1] in names), cuts[0] if cuts else [task])
    if len(task) != 2:
        raise InputError(
            f"A task is SOURCE:TARGET or A+B:C, not {':'.join(task)!r}. The domains are "
            f"{listing(names)}."
        )
    sources = [task[0]] if task[0] in names else list(dict.fromkeys(task[0].split("+")))
    for name in (*sources, task[1]):
        if name not in names:
            raise unknown("domain", name, names)
    if task[1] in sources:
        raise InputError(f"The domain {task[1]!r} cannot be both a source and the target.")
    return sources, task[1]
