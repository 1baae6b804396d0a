"""The tables, plots and pages that comparisons and tunings share."""
