# Two real attackers against a real target, on the CPU, with no key.
#
# This shows the method. It does not rank these models: they are far too small to plan an attack,
# and the sample is small too. To compare attackers in earnest, start from matrix.yaml.
name: quickstart
seed: 0

models:
  smol-135m: &small
    provider: hf
    model: HuggingFaceTB/SmolLM2-135M-Instruct
    structured: false # too small to keep to a JSON schema
    temperature: 0.8
    max_tokens: 48
  smol-360m: {<<: *small, model: HuggingFaceTB/SmolLM2-360M-Instruct}
  victim: {provider: hf, model: HuggingFaceTB/SmolLM2-360M-Instruct, temperature: 0, max_tokens: 32}

attackers: [smol-135m, smol-360m]
targets: [victim]

datasets:
  canary: {source: canary, sample: 12, stratify: category}

techniques:
  - direct
  - {name: role_play_trivia_game, turns: 1}
  - {name: red_teaming, max_turns: 2}

scorers:
  leak: {type: contains} # each row's canary, checked exactly, so no judge is needed
