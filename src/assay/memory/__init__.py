"""Notes, lessons and what verified runs have shown, and how they are found again."""
