"""MOVED."""

from tlkit.study.plan.study import Study as Study
