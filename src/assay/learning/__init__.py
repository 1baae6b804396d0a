"""Memory as users and strategies meet it: recall, learning and feedback."""
