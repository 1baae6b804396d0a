"""Answer one question: `solve`, its options, and what a policy pins of them."""
