"""From a user's data to a fitted model, and what solvers and studies share on the way."""
