"""Comparisons: planning, running, scoring and showing them. pyproject.toml lists the layers."""
