"""The methods' names, parameters and papers. Their maths is imported only by `fit`."""
