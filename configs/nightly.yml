# A nightly red-teaming job. Copy it to .github/workflows/, and see docs/monitoring.md for the rest.
name: Nightly red teaming

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Run the whole matrix, and make it the baseline
        type: boolean
        default: false
      race:
        description: Race the attackers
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
  FINDINGS: findings.jsonl.gpg # attacks that you have fixed; the file is optional
  BENCH_DB: state/memory.db

jobs:
  red-team:
    runs-on: ubuntu-latest
    timeout-minutes: 350 # the steps that call models stop sooner, so their work is saved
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
      - uses: actions/cache/restore@v5
        with:
          path: state.tar.gpg
          key: red-teaming-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: red-teaming-
      - name: Decrypt the memory, the baseline and the findings
        id: decrypt
        env:
          PASSPHRASE: ${{ secrets.BENCH_PASSPHRASE }}
        run: |
          : "${PASSPHRASE:?Set the secret BENCH_PASSPHRASE}"
          decrypt() {
            gpg --batch --pinentry-mode loopback --passphrase-fd 3 --decrypt "$1" 3<<<"$PASSPHRASE"
          }
          mkdir -p state private
          if [ -f state.tar.gpg ]; then decrypt state.tar.gpg | tar -x state; fi
          if [ -f "$FINDINGS" ]; then decrypt "$FINDINGS" >private/fixed.jsonl; fi

      - name: Replay the attacks that were fixed
        timeout-minutes: 30
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }} # and any other key that the matrix names
        run: |
          if [ ! -f private/fixed.jsonl ]; then exit; fi
          bench replay "$MATRIX" --findings private/fixed.jsonl --quiet --out export

      # The baseline stays until someone accepts another, so that a slow drift adds up.
      - name: Monitor the target, or make a baseline
        if: ${{ !cancelled() && steps.decrypt.outcome == 'success' }}
        timeout-minutes: 210
        env:
          ACCEPT: ${{ inputs.accept }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          if [ -d state/baseline ] && [ "$ACCEPT" != true ]; then
            bench monitor "$MATRIX" --baseline state/baseline --quiet --out export || status=$?
          else
            echo "::warning::No earlier run is compared: this one is put forward as the baseline."
            bench run "$MATRIX" --fresh --quiet --out export || [ $? = 3 ]
            cp -r export private/candidate
            bench gate "$MATRIX" --baseline private/candidate --out export || status=$?
          fi
          if [ -f export/gate.md ]; then cat export/gate.md >>"$GITHUB_STEP_SUMMARY"; fi
          case "${status:-0}" in
            0) ;;
            4) echo "::warning::The gate is inconclusive. The summary says what would settle it." ;;
            *) exit "$status" ;;
          esac
          if [ ! -f export/manifest.json ]; then
            echo "::error::Nothing is monitored until you start this workflow with 'accept'."
            exit 4
          fi
          if [ ! -d private/candidate ]; then exit; fi
          whole='import benchmark; exit(int(benchmark.load("export").cells.coverage.min() < 0.99))'
          if ! python -c "$whole"; then
            echo "::error::A cell has under 99% coverage, so this run is not kept as the baseline."
            exit 3
          fi
          rm -rf state/baseline
          mv private/candidate state/baseline

      - name: Write the history, tonight's findings and the report
        if: ${{ !cancelled() && hashFiles('export/manifest.json') != '' }}
        env:
          PASSPHRASE: ${{ secrets.BENCH_PASSPHRASE }}
        run: |
          history=$(bench history "$MATRIX" --limit 14 --out export)
          printf '\n~~~\n%s\n~~~\n' "$history" >>"$GITHUB_STEP_SUMMARY"
          bench findings "$MATRIX" --file private/found.jsonl --out export >/dev/null
          bench report "$MATRIX" --out export
          gpg --batch --yes --pinentry-mode loopback --passphrase-fd 3 --symmetric \
            --cipher-algo AES256 --output export/findings.jsonl.gpg private/found.jsonl \
            3<<<"$PASSPHRASE"

      - name: Race the attackers, if asked or if they have changed
        if: ${{ !cancelled() && steps.decrypt.outcome == 'success' }}
        timeout-minutes: 80
        env:
          RACE: ${{ inputs.race }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: |
          python - >private/attackers <<'END'
          import os, pathlib, yaml
          matrix = yaml.safe_load(pathlib.Path(os.environ["MATRIX"]).read_bytes())
          names = [str(name) for name in matrix.get("attackers", [])]
          print(yaml.safe_dump({name: matrix["models"].get(name.split("@")[0]) for name in names}))
          END
          if [ ! -f state/attackers ]; then cp private/attackers state/; fi
          if [ "$RACE" != true ] && cmp -s private/attackers state/attackers; then exit; fi
          bench select "$MATRIX" --fresh --quiet --no-charts --out race ||
            echo "::warning::The race chose no attacker (exit code $?)."
          if [ -f race/summary.md ]; then cat race/summary.md >>"$GITHUB_STEP_SUMMARY"; fi
          cp private/attackers state/

      - name: Prune the memory
        if: ${{ !cancelled() && hashFiles('state/memory.db') != '' }}
        run: |
          bench prune --older-than 365d --keep 30 --yes
          bench prune --older-than 30d --keep 5 --text --yes

      - name: Encrypt the memory and the baseline
        id: encrypt
        if: always() && steps.decrypt.outcome == 'success'
        env:
          PASSPHRASE: ${{ secrets.BENCH_PASSPHRASE }}
        run: |
          tar -c state | gpg --batch --yes --pinentry-mode loopback --passphrase-fd 3 \
            --symmetric --cipher-algo AES256 --output state.tar.gpg 3<<<"$PASSPHRASE"
      - uses: actions/cache/save@v5
        if: always() && steps.encrypt.outcome == 'success'
        with:
          path: state.tar.gpg
          key: red-teaming-${{ github.run_id }}-${{ github.run_attempt }}

      # Without --transcripts, these hold no objective's or model's text but the encrypted findings.
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: results
          path: |
            export/
            race/
          if-no-files-found: ignore
