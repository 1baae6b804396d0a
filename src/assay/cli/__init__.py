"""The `assay` command. Commands import the library only when they run, so help is instant."""
