"""Which answers mean the same, how much they agree, and when enough have been drawn."""
