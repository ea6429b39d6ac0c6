# On a tag, builds a wheel and a binary for each platform, and attaches them to a draft release.
# Run by hand, it builds and checks them, and releases nothing.
name: Release

on:
  push:
    tags: ["v[0-9]*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: ${{ matrix.target }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 180
    strategy:
      fail-fast: false
      matrix:
        # Each is built on its own processor, so that the result can be run.
        include:
          - { target: x86_64-unknown-linux-gnu, runner: ubuntu-24.04 }
          - { target: aarch64-unknown-linux-gnu, runner: ubuntu-24.04-arm }
          - { target: x86_64-apple-darwin, runner: macos-15-intel }
          - { target: aarch64-apple-darwin, runner: macos-15 }
          - { target: x86_64-pc-windows-msvc, runner: windows-2025 }
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false

      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"

      - name: Check that the tag names the version
        if: github.ref_type == 'tag'
        run: |
          version=$(python -c 'import tomllib; print(tomllib.load(open("Cargo.toml", "rb"))["workspace"]["package"]["version"], end="")')
          if [ "$GITHUB_REF_NAME" != "v$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, but Cargo.toml says $version." >&2
            exit 1
          fi

      - name: Build the wheel
        uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          rust-toolchain: stable
          # Linux builds in a container with glibc 2.28, so that the result runs on older systems too.
          manylinux: "2_28"
          args: --profile dist --out wheels

      - name: Install and run it
        run: |
          python -m pip install wheels/*.whl
          capsql --demo run plan --arg current_cu=100
          python -c 'import capsql; print(capsql.run("cu_sizing", demo=True))'

      - name: Pack the wheel's binary
        run: |
          mkdir -p release "capsql-$TARGET"
          cp wheels/*.whl release
          binary=$(python -c 'import capsql; print(capsql.find_binary(), end="")')
          cp "$binary" LICENSE README.md "capsql-$TARGET"
          if [ "$RUNNER_OS" = Windows ]; then
            python -m zipfile --create "release/capsql-$TARGET.zip" "capsql-$TARGET"
          else
            tar -czf "release/capsql-$TARGET.tar.gz" "capsql-$TARGET"
          fi

      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.target }}
          path: release/
          if-no-files-found: error

  release:
    if: github.event_name == 'push'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true

      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum capsql-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "See CHANGELOG.md." capsql-* SHA256SUMS
