"""One file for each strategy: an async function from a Task to an Outcome, and its `SPEC`."""
