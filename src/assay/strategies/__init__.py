"""One file for each strategy: an async function from a Task to an Outcome.

Its keyword arguments are its options, `app/catalogue.py` names it, and `assay strategies` prints
the start of its docstring.
"""
