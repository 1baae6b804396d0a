#!/bin/sh
# Does voting beat one call on a spreadsheet of questions? Arguments go to `assay compare`.
# Twelve questions show how it works. It takes hundreds to show a gain of ten points.
assay compare "$(dirname "$0")/questions.csv" --type math --strategy single --strategy vote:n=5 \
  --report report.html "$@"
