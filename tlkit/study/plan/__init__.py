"""From what a user asks for to the methods, tasks and splits of a comparison."""
