name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # a test builds the first release
      - uses: actions/setup-go@v5
        with:
          go-version: stable
      - run: go run ./cmd/ownerdb-demo
      - run: go test ./...

  clients:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    defaults:
      run:
        working-directory: clients
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-go@v5
        with:
          go-version: stable
      - uses: actions/setup-node@v4
        with:
          node-version: 26
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: python -m pip install "mcp<2" uv
      - run: npm ci
      - run: go test ./...
        env:
          OWNERDB_TEST_ALL: "1"

  everything:
    runs-on: ubuntu-latest
    container:
      image: golang:1.27-bookworm
      options: --privileged --init # the tests mount file systems and make pid namespaces
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # a test builds the first release
      - uses: actions/setup-node@v4
        with:
          node-version: 26
      - uses: mamba-org/setup-micromamba@v2 # for the Python client's tools
        with:
          init-shell: none
      - run: git config --global --add safe.directory '*'
      - run: bash .ci/run
