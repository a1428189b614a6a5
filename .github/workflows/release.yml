name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        include:
          # A bundle needs the C library that it was built on, or a later one.
          - { os: ubuntu-22.04, edition: cpu }
          - { os: ubuntu-22.04, edition: cuda }
          - { os: windows-2022, edition: cpu }
          - { os: windows-2022, edition: cuda }
          - { os: macos-15, edition: cpu }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version-file: .python-version
      - name: Make the environment
        run: |
          python -m venv .venv
          bin=$PWD/.venv/bin
          [ -d "$bin" ] || bin=$(cygpath -w "$PWD/.venv/Scripts")
          echo "$bin" >> "$GITHUB_PATH"
      - name: Install torch for CUDA, which PyPI has only for Linux
        if: runner.os == 'Windows' && matrix.edition == 'cuda'
        run: |
          python -m pip install --no-cache-dir --index-url https://download.pytorch.org/whl/cu132 \
            "$(grep '^torch==' constraints.txt | tr -d '\r')"
      - name: Install the packages
        run: python -m pip install --constraint constraints.txt --editable ".[bundle]"
      - name: Install the Linux tools
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq xvfb xauth desktop-file-utils
          sudo sh scripts/qt-libraries.sh .venv
      - name: Install Inno Setup
        if: runner.os == 'Windows'
        run: choco upgrade innosetup --no-progress --yes
      - name: Build
        run: |
          python -m PyInstaller --noconfirm --log-level WARN build.spec -- --edition ${{ matrix.edition }}
          python -m scripts.installer
          dist/capsight/capsight-cli selftest
      - name: Try the installed build
        if: runner.os == 'Linux' && matrix.edition == 'cpu'
        run: sh scripts/try-installer.sh dist/*.deb dist/*.tar.xz
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.edition }}-${{ runner.os }}
          path: dist/capsight-*
          if-no-files-found: error
          compression-level: 0

  draft:
    # One platform's failure does not hold back the others: the draft has those that passed.
    if: ${{ !cancelled() && github.ref_type == 'tag' }}
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          path: installers
          merge-multiple: true
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        working-directory: installers
        run: |
          # A release takes no file of 2 GiB or more. Those stay with this run's artifacts.
          find . -type f -size +2047M -print -delete
          sha256sum capsight-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes ./*
