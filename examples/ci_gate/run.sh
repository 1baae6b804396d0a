#!/bin/sh
# A gate on edits to a prompt. It should let a harmless edit through, and stop a harmful one, which
# shows a ticket's subject in place of its message. Arguments go to `assay compare`.
# The tickets and their labels are made up, and were written by a language model.
here=$(dirname "$0")

compare() {
  prompt=$1
  shift
  assay compare "$here/tickets.csv" --prompt "@$here/$prompt.txt" \
    --labels billing,delivery,returns,account --temperature 0 "$@"
}

compare prompt --json "$@" > baseline.json || exit

compare harmless --baseline baseline.json --fail-if worse --junit harmless.xml "$@"
harmless=$?
compare harmful --baseline baseline.json --fail-if worse --junit harmful.xml "$@"
harmful=$?

echo "Exit status: $harmless for the harmless edit, and $harmful for the harmful one."
[ "$harmless" = 0 ] && [ "$harmful" = 4 ]
