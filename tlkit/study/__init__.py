"""Comparisons. Each of these imports only those after it:

comparison, results, folder, format_1, views/, statistics/, run/, plan/, records.
"""
