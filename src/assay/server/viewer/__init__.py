"""The pages that show runs and memory. They are made here, and one small script keeps them live."""
