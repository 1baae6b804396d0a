"""The one runner under batch, compare and tune: many questions on one budget."""
