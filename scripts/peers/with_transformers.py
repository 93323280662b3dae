"""Answers the prompts in work.json with transformers alone: `generate` or `generate_batch`."""

import json
import sys
from pathlib import Path

from transformers import (
    AutoModelForCausalLM,
    AutoTokenizer,
    ContinuousBatchingConfig,
    GenerationConfig,
)

work = json.loads(Path("work.json").read_text())
tokenizer = AutoTokenizer.from_pretrained(work["model"], padding_side="left")
tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
model = AutoModelForCausalLM.from_pretrained(work["model"], dtype=work["dtype"]).to(work["device"])
config = GenerationConfig(max_new_tokens=work["max_tokens"], eos_token_id=tokenizer.eos_token_id)
prompts = tokenizer.apply_chat_template(work["chats"], add_generation_prompt=True)["input_ids"]

if sys.argv[1] == "generate":
    inputs = tokenizer.pad({"input_ids": prompts}, return_tensors="pt").to(model.device)
    rows = model.generate(**inputs, generation_config=config)[:, inputs["input_ids"].shape[1] :]
else:
    # By default it takes most of the free memory, which on a CPU is all that the host has.
    share = 0.2 if model.device.type == "cpu" else None
    batching = ContinuousBatchingConfig(max_memory_percent=share)
    outputs = model.generate_batch(prompts, config, batching)
    rows = [output.generated_tokens for output in outputs.values()]
assert len(rows) == len(prompts)
assert all(map(len, rows))
Path("replies.json").write_text(json.dumps(tokenizer.batch_decode(rows, skip_special_tokens=True)))
