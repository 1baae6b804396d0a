#!/bin/sh
# Does voting beat one call on a spreadsheet of questions? Arguments go to `assay compare`.
# Twelve questions show how it works. To detect a gain of ten points, plan on 200.
assay compare "$(dirname "$0")/questions.csv" --type math --strategy single --strategy vote:n=5 \
  --budget-calls 200 --report report.html "$@"
