name: Test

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
        node: [20, 24, 26]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - run: npm ci
      - if: matrix.os == 'ubuntu-latest'
        run: echo "TEST_POSTGRES_URL=$(.ci/postgres start "$(mktemp -d)")" >> "$GITHUB_ENV"
      - run: npm test
      - run: npm run test:e2e
      - if: matrix.node == 24
        run: npm run test:interop
      - if: matrix.node == 24 && matrix.os == 'ubuntu-latest'
        run: npm run lint && npm run typecheck
