"""A tuned policy: its file, and how it answers."""
