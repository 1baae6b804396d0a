"""What a command was asked, as data: `assay.toml`, and the forms that runs and workers store."""
