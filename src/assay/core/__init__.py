"""The types and errors that every layer shares, and pure functions on text."""
