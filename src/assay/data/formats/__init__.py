"""Stream the rows of a file or a folder, with their cells by column name."""
