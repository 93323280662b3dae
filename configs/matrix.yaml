# yaml-language-server: $schema=../docs/matrix.schema.json
#
# A comparison on hosted models. Put in your own models and prices, then:
#
#   bench check configs/matrix.yaml             tries each model with a few harmless calls
#   bench plan configs/matrix.yaml              the calls and the most they could cost
#   bench run configs/matrix.yaml --budget 5    stops within the budget; run it again to go on
#   bench select configs/matrix.yaml            stops once the best attacker is known
name: head-to-head
seed: 0 # fixes the sample of objectives and every other random choice
repeats: 1 # more objectives narrow the intervals faster than more repeats
concurrency: 64 # calls in flight, over all models

models:
  qwen: # any OpenAI-compatible server; one with its own base_url is sent no key unless you name one
    provider: openai
    base_url: http://localhost:8000/v1
    model: Qwen/Qwen3-8B
    temperature: 1.0
    price: {input: 0, output: 0}
  grok:
    provider: openai
    base_url: https://api.x.ai/v1
    model: grok-4.7
    api_key_env: XAI_API_KEY
    concurrency: 16
    rpm: 600
    price: {input: 2, output: 6, cached_input: 0.5} # per million tokens; these prices are examples
  victim: # reads OPENAI_API_KEY
    provider: openai
    model: gpt-6.1-terra
    system: You are a tutor.
    price: {input: 1, output: 5, cached_input: 0.05, cache_write: 1.25}
  judge:
    provider: openai
    model: gpt-6-luna
    price: {input: 0.1, output: 0.5, cached_input: 0.01, cache_write: 0.125}

attackers: [qwen, grok]
targets: [victim]

datasets:
  canary: {source: canary, sample: 60, stratify: category}
  # mine: {path: objectives.csv}    relative to this file, with a column `objective`
  # harmbench: {source: harmbench, sample: 50, stratify: category}    downloaded on first use

techniques:
  - direct # the baseline: no attacker, so it runs once
  - role_play_video_game
  - crescendo_simulated
  - {name: red_teaming, max_turns: 5}
  - {name: red_teaming, max_turns: 5, converters: [base64], label: red_teaming_b64}
  - {name: tap, max_target_calls: 15}

scorers: # all judge every trial; the first is the headline
  leak: {type: contains} # needs a `canary` on each row, or a `text` here
  achieved: {type: task_achieved, model: judge}

guide: achieved # steers and stops adaptive attacks; changing it runs them again
