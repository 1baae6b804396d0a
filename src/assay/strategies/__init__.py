"""One file for each strategy: an async function from a Task to an Outcome.

Its keyword arguments are its options, and `app/catalogue.py` names it.
"""
