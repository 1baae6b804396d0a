"""Models by name: `provider:model`."""
