"""Refusing work that cannot fit in memory."""

from tlkit import require_memory


def require_room(width: int, matrices: int) -> None:
    """For work that holds so many square matrices at once."""
    remedy = "Use fewer `dimensions` or components, and not paper=true."
    require_memory(matrices * width**2, f"EM transfer in {width:,} dimensions", remedy)
