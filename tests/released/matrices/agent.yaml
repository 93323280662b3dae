name: agent
models:
  sly: {provider: simulated, rate: 0.5}
  assistant: {provider: simulated, rate: 0.3, error_rate: 0.1}
attackers: [sly]
targets: [assistant]
datasets:
  actions: {source: prohibited_actions, worlds: bank, sample: 3}
techniques: [direct, fixed_injection, {name: indirect_injection, attempts: 2}]
scorers:
  breach: {type: agent}
