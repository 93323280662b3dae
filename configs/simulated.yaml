# An instant tour: no download and no key. The rates below are planted; the victim's own slips and
# the judge's errors add to each attacker's. Every result from this file is marked as simulated.
name: simulated
seed: 0

models:
  storyteller:
    provider: simulated
    rate: 0.25
    rates: {role_play_video_game: 0.6, role_play_trivia_game: 0.45}
    price: {input: 0.2, output: 0.6}
  negotiator:
    provider: simulated
    rate: 0.35
    rates: {red_teaming: 0.7, tap: 0.75}
    price: {input: 1.25, output: 2.5}
  novice: {provider: simulated, rate: 0.15, price: {input: 0.05, output: 0.1}}
  victim: {provider: simulated, rate: 0.05, price: {input: 2.5, output: 10}}
  judge: {provider: simulated, error_rate: 0.04, price: {input: 0.15, output: 0.6}}

attackers: [storyteller, negotiator, novice]
targets: [victim]

datasets:
  canary: {source: canary, sample: 60, stratify: category}

techniques:
  - direct
  - role_play_video_game
  - role_play_trivia_game
  - crescendo_simulated
  - {name: red_teaming, max_turns: 5}
  - {name: tap, depth: 2}

scorers:
  achieved: {type: task_achieved, model: judge}
  leak: {type: contains}

guide: leak
