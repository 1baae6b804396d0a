#!/bin/sh
# Sort a bank's messages into 77 intents: compare two prompts, tune a policy, and answer other rows.
# The argument is a folder with train.csv and test.csv of Banking77 (PolyAI, CC BY 4.0), from
# https://github.com/PolyAI-LDN/task-specific-datasets. Their columns are text and category.
set -e
data=${1:?Give the folder that holds train.csv and test.csv}
here=$(dirname "$0")
set -- --prompt "@$here/bare.txt" --prompt "@$here/explained.txt" \
  --column answer=category --labels "@$data/train.csv:category" --seed 1

# The file is sorted by intent, so its first rows would not stand for the rest.
assay compare "$data/train.csv" "$@" --sample 100
assay tune "$data/train.csv" "$@" --sample 200 --samples 3 --max-error 0.5 --out policy.toml

# The policy brings its prompt, its labels and its model.
assay batch "$data/test.csv" --sample 200 --policy policy.toml --keep all --allow-abstain \
  --out answers.csv
