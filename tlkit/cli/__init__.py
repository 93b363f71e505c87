"""The shell. It parses and prints, and nothing else."""
