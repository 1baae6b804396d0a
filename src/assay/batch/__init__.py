"""Answer every row of a file."""
