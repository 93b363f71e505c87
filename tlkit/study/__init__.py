"""Comparisons. Each of these imports only those after it:

comparison, results, folder, merging, provenance, format_1, output/, statistics/, run/, plan/,
trial, records and names.
"""
