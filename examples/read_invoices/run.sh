#!/bin/sh
# Turn a folder of invoices, as text, PDF and PNG, into records. The model must see pictures.
# Arguments go to both commands, as in: run.sh --model local:HuggingFaceTB/SmolVLM-256M-Instruct
set -e
here=$(dirname "$0")
[ -d invoices ] || python "$here/make_invoices.py"
set -- --schema "$here/invoice.json" --max-tokens 150 "$@"

assay batch invoices --out records.jsonl "$@"

# With the true records in a table, see how often each field is right, in each format.
assay compare truth.csv --column files=path --grader fields --by format "$@"
