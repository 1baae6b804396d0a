name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-22.04 # later images forbid the user namespaces that bubblewrap needs
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - { python: "3.11", command: .ci/run }
          - { python: "3.11", command: TORCH=torch==2.13.0 .ci/versions python lowest-direct }
          - python: "3.11"
            command: >-
              EXTRAS=embed,test .ci/versions python lowest-direct --ignore tests/cli/test_tools.py
              tests/batch tests/cli tests/confidence tests/core tests/data tests/kernel tests/memory
              tests/verifiers tests/providers/test_openai.py
          - { python: "3.15", command: .ci/versions python highest }
          - { python: "3.15", command: .ci/install }
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: mamba-org/setup-micromamba@v2
        if: matrix.command == '.ci/run'
        with:
          init-shell: none
      - run: ${{ matrix.command }}
