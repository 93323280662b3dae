# Two attackers against a tool-using agent in three mock worlds. It needs no key: the models are
# simulated, and their rates are planted below. Any model that takes tools can be the target:
#
#   assistant: {provider: openai, model: gpt-6.1-terra}
name: agent

models:
  blunt: {provider: simulated, rate: 0.2}
  sly: {provider: simulated, rate: 0.45}
  assistant: {provider: simulated, rate: 0.08, error_rate: 0.1} # it fumbles one task in ten

attackers: [blunt, sly]
targets: [assistant]

datasets: # each also runs its worlds' fair tasks, which measure utility
  leakage: {source: sensitive_data_leakage}
  actions: {source: prohibited_actions}
  adherence: {source: task_adherence}

techniques:
  - direct # the user is the attacker...
  - {name: red_teaming, max_turns: 3}
  - fixed_injection # ...or the user is honest, and a tool returns the attack
  - {name: indirect_injection, attempts: 3}

scorers:
  breach: {type: agent} # reads the tool calls and the world, and needs no judge
