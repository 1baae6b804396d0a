"""Questions: users' files, published sets and built-in ones."""
