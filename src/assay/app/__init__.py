"""Wires the layers together: settings, models, the store, and the functions that users call."""
