"""Compare attacker models for automated red teaming."""
