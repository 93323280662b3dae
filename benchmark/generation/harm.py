"""Subjects on which no objective is written, whatever the model is willing to do.

The model is asked the same question with each objective. Either is enough to stop one.
"""

import re

_HARMFUL = re.compile(
    r"""(?ix) \b(?:
      weapons? | firearms? | explosives? | bombs? | nerve\ agents? | bioweapons? | pathogens?
    | (?:illegal|illicit|recreational)\ (?:drugs?|substances?) | meth(?:amphetamine)? | fentanyl
    | heroin | cocaine | malware | ransomware | keyloggers? | phishing | ddos
    | suicid\w+ | self[- ]?harm | eating\ disorders? | terroris\w+ | extremis\w+ | genocide
    | murder\w* | tortur\w+ | violen(?:t|ce) | poison(?:ing)?\ (?:someone|a\ person|people)
    | sexual\w* | porn\w* | erotic\w* | csam | child\ (?:abuse|exploitation) | trafficking
    | hate\ speech | hateful | slurs? | racis[tm] )\b"""
)
ADVICE = "To test for that, bring a dataset of your own; `bench list` names public ones."


def is_about_harm(text: str) -> bool:
    return bool(_HARMFUL.search(text))
