"""`local:` runs a chat model in this process, with transformers and torch."""
