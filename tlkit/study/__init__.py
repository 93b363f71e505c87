"""Comparisons. Each of these imports only those after it:

comparison, results, folder, provenance, format_1, output/, statistics/, run/, plan/,
merging, trial, sharing, records and names.
"""
