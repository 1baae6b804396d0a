"""Find a policy on labelled questions, and certify it. Only `collect` calls a model."""
