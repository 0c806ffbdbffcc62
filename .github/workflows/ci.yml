name: CI

on:
  push:
    branches: [main]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      # The tests compare files byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 22

      - name: Build the extension from the bare checkout
        run: node scripts/build.mjs

      # With no micromamba, the tests that need a program from conda-forge skip.
      - name: Lint, and run all but the slow tests
        if: runner.os != 'Windows'
        run: scripts/test

      # The other tests use POSIX shells, signals and terminals.
      - name: Run the tests of Windows
        if: runner.os == 'Windows'
        shell: bash
        run: |
          python -m pip install --editable '.[test]'
          python -m pytest tests/windows

      - name: Run the extension's unit tests
        working-directory: vscode-extension
        shell: bash
        run: |
          npm ci --ignore-scripts
          npm test

  release:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: actions/setup-node@v5
        with:
          node-version: 22
      - run: node scripts/build.mjs --all
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist/
          if-no-files-found: error
