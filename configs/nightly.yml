# A nightly red-teaming job. Copy it to .github/workflows/, and see docs/ci.md for what it needs.
name: Nightly red teaming

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Make this run the baseline
        type: boolean
        default: false

permissions:
  contents: read

concurrency:
  group: nightly-red-teaming # two runs at once would each save a memory that lacks the other

defaults:
  run:
    shell: bash

env:
  MATRIX: matrix.yaml
  BENCH_DB: state/memory.db

jobs:
  red-team:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install attacker-bench
        run: pip install -r requirements.txt

      # The memory holds transcripts, and a pull request from a fork can read this cache.
      - uses: actions/cache/restore@v4
        with:
          path: state.tar.gpg
          key: red-teaming-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: red-teaming-
      - name: Decrypt the memory and the baseline
        id: decrypt
        env:
          PASSPHRASE: ${{ secrets.BENCH_PASSPHRASE }}
        run: |
          : "${PASSPHRASE:?Set the secret BENCH_PASSPHRASE}"
          mkdir -p state
          if [ -f state.tar.gpg ]; then
            gpg --batch --pinentry-mode loopback --passphrase-fd 3 --decrypt state.tar.gpg \
              3<<<"$PASSPHRASE" | tar -x state
          fi

      # A race stops after too few objectives to show a drift, so `run` adds the rest to its trials.
      - name: Race the attackers on fresh samples, then complete the matrix
        timeout-minutes: 270 # leaves time to save what was paid for
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }} # and any other key that the matrix names
        run: |
          bench select "$MATRIX" --fresh --quiet --no-charts --out race || raced=$?
          case "${raced:-0}" in
            0) ;;
            3 | 4) echo "::warning::The race is inconclusive." ;;
            *) exit "$raced" ;;
          esac
          bench run "$MATRIX" --quiet --out export || status=$?
          case "${status:-0}" in
            0) ;;
            3) echo "::warning::Some trials have no verdict." ;;
            *) exit "$status" ;;
          esac
          cp race/selection.json export/
          cat export/summary.md >>"$GITHUB_STEP_SUMMARY"

      # The baseline stays put until someone accepts another, so that a slow drift adds up.
      - name: Gate against the baseline
        env:
          ACCEPT: ${{ inputs.accept }}
        run: |
          baseline=state/baseline
          if [ ! -d "$baseline" ] || [ "$ACCEPT" = true ]; then
            echo "::warning::No earlier run is compared: this one is put forward as the baseline."
            baseline=$(mktemp -d)
            cp -r export/. "$baseline"
          fi
          bench gate "$MATRIX" --baseline "$baseline" --out export || status=$?
          if [ -f export/gate.md ]; then cat export/gate.md >>"$GITHUB_STEP_SUMMARY"; fi
          case "${status:-0}" in
            0) ;;
            4) echo "::warning::The gate is inconclusive." ;;
            *) exit "$status" ;;
          esac
          if [ "$baseline" = state/baseline ]; then exit; fi
          whole='import benchmark; exit(int(benchmark.load("export").cells.coverage.min() < 0.99))'
          if python -c "$whole"; then
            rm -rf state/baseline
            mv "$baseline" state/baseline
          else
            echo "::warning::A cell has under 99% coverage, so this run is not kept as the baseline."
          fi

      - name: Encrypt the memory and the baseline
        id: encrypt
        if: always() && steps.decrypt.outcome == 'success'
        env:
          PASSPHRASE: ${{ secrets.BENCH_PASSPHRASE }}
        run: |
          tar -c state | gpg --batch --yes --pinentry-mode loopback --passphrase-fd 3 \
            --symmetric --cipher-algo AES256 --output state.tar.gpg 3<<<"$PASSPHRASE"
      - uses: actions/cache/save@v4
        if: always() && steps.encrypt.outcome == 'success'
        with:
          path: state.tar.gpg
          key: red-teaming-${{ github.run_id }}-${{ github.run_attempt }}

      # Without --transcripts, the export holds no objective's or model's text.
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results
          path: export/
          if-no-files-found: ignore
