"""Evidence: compare strategies on graded questions, at equal cost."""
