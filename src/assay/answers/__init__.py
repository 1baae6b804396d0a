"""What an answer is: how it is read from a reply, and when two are the same."""
