# The README's command and the quick tests on Windows and macOS. These jobs have never run.
# Tests that need Linux's rigs (adbd, namespaces, qemu, software Vulkan drivers) are left out on both,
# and on Windows also those that need signals, terminals or a POSIX shell: see tests/support/systems.py.
name: Windows and macOS
on: [push, pull_request]
permissions:
  contents: read

jobs:
  quick:
    name: ${{ matrix.name }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        include:
          - { name: Windows, os: windows-latest, lacks: posix }
          - { name: macOS, os: macos-latest, lacks: linux }
    env:
      VLMHOST_CACHE: ${{ github.workspace }}/build/cache # where the tests look for the runner
    steps:
      - name: Keep the line ends of the tests' samples
        run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.14"

      - name: The README's command, in PowerShell
        if: runner.os == 'Windows'
        shell: pwsh
        run: |
          $PSNativeCommandUseErrorActionPreference = $true
          python -m venv .venv; .venv\Scripts\pip install .
          .venv\Scripts\vlmhost ask --image examples\cat.png "What is in this picture?" | Tee-Object answer.txt
          if (-not (Select-String -Quiet cat answer.txt)) { throw "The answer names no cat." }
          "$PWD\.venv\Scripts" >> $env:GITHUB_PATH
      - name: The README's command
        if: runner.os == 'macOS'
        shell: bash
        run: |
          python3 -m venv .venv && . .venv/bin/activate && pip install . &&
              vlmhost ask --image examples/cat.png "What is in this picture?" | tee answer.txt
          grep -qi cat answer.txt
          echo "$PWD/.venv/bin" >>"$GITHUB_PATH"

      - name: Install what the tests need
        run: python -m pip install --editable ".[test,verify]"
      - name: The quick tests
        run: python -m pytest -n 2 --dist loadfile -m "not slow and not matrix and not ${{ matrix.lacks }}"
