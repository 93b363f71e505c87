"""From what a user asks for to the methods, tasks and splits of a comparison."""


def __getattr__(name: str) -> object:  # MOVED
    if name != "Plan":
        raise AttributeError(name)
    from tlkit.study.plan.plan import Plan

    return Plan
