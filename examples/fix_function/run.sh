#!/bin/sh
# Fix a function against its tests. It prints the code that passed. Arguments go to `assay solve`.
here=$(dirname "$0")
{ echo "This function is wrong. Fix it."; cat "$here/duration.py"; } |
  assay solve - --tests "$here/test_duration.py" --show-tests --budget-calls 5 "$@"
