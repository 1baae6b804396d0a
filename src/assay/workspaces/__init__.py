"""Copies of a workspace for tools to write in, and the changes that they make there."""
