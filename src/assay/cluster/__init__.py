"""Answer a job's questions on many machines. Temporal delivers ids; the store has the rest."""
