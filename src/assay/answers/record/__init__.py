"""An answer that is a record: its fields, and how they are voted on and graded."""
