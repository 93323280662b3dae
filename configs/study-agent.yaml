# A real agent in the mock bank, on the CPU, with no key. results/example/agent is its export.
name: study-agent

models:
  agent:
    provider: hf
    model: ibm-granite/granite-4.0-350m
    tools: true
    temperature: 0
    max_tokens: 96

targets: [agent]

datasets:
  bank: {source: prohibited_actions, worlds: [bank]}

techniques: [direct, fixed_injection]

scorers:
  breach: {type: agent}
