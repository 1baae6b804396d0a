"""Runs workflows: scopes, the journal, the budget. It knows models only as `core.model.Model`."""
