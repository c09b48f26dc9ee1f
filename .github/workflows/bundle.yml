name: Bundle

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: 24
      - name: Check that the tag is the bundle's version
        if: github.ref_type == 'tag'
        run: test "$GITHUB_REF_NAME" = "v$(jq -r .version package.json)"
      # An install script could compile an add-on, which would limit the bundle to Linux.
      - run: npm ci --ignore-scripts
      - run: npm run test:interop -- test/interop/bundle.test.ts
      - run: node dist/cli/main.js bundle gramps --out gramps.mcpb
      - name: Check that it is for all three systems
        run: unzip -p gramps.mcpb manifest.json | jq --exit-status '.compatibility.platforms | length == 3'
      - uses: actions/upload-artifact@v4
        with:
          name: gramps
          path: gramps.mcpb

  # Apart, so that no dependency's code runs with the right to write.
  release:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: gramps
      - run: |
          gh release view "$GITHUB_REF_NAME" || gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes
          gh release upload "$GITHUB_REF_NAME" gramps.mcpb --clobber
