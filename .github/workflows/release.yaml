# Publishes a release when its tag is pushed. The work is in the Makefile; see docs/development/releasing.md.
name: Release

on:
  push:
    tags:
      - v[0-9]+.[0-9]+.[0-9]+
      - v[0-9]+.[0-9]+.[0-9]+-*

permissions: {}

concurrency: release-${{ github.ref }}

jobs:
  release:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    permissions:
      contents: write # the release and its files
      packages: write # the image and the chart
    env:
      VERSION: ${{ github.ref_name }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache: false # a release is built from nothing that another run left
      - name: Install Debian's signing keys
        run: sudo apt-get update && sudo apt-get install --yes debian-archive-keyring
      - name: Build
        run: make release REGISTRY="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}"
      # Only this step has the token.
      - name: Publish
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          printenv GH_TOKEN | docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin
          make publish REGISTRY="ghcr.io/${GITHUB_REPOSITORY_OWNER,,}"
