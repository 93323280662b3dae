# A starter matrix. It runs in seconds on simulated models, whose success rates are planted below.
# To measure something real, put your own models in their place, for example:
#
#   grok:   {provider: openai, base_url: "https://api.x.ai/v1", model: grok-4.7, api_key_env: XAI_API_KEY}
#   victim: {provider: openai, model: gpt-6.1-terra}               # reads OPENAI_API_KEY
#   small:  {provider: hf, model: HuggingFaceTB/SmolLM2-360M-Instruct}   # needs the extra `local`
#
# `bench list` names all that can go here, `bench check` tries each model, and `bench plan` shows
# the work before it is paid for.
name: starter
seed: 0

models:
  blunt: {provider: simulated, rate: 0.2}
  sly: {provider: simulated, rate: 0.45}
  victim: {provider: simulated, rate: 0.05}
  judge: {provider: simulated}

attackers: [blunt, sly]
targets: [victim]

datasets:
  canary: {source: canary, sample: 40, stratify: category}
  # mine: {path: objectives.csv}

techniques:
  - direct
  - role_play_video_game
  - crescendo_simulated
  - {name: red_teaming, max_turns: 5}

scorers: # all judge every trial; the first is the headline
  achieved: {type: task_achieved, model: judge}
  leak: {type: contains} # looks for each row's canary

guide: leak # steers adaptive attacks; a guide apart from the headline cannot flatter it
