"""How choices are put to a SmolVLM, and to any model whose preset has no wordings of its own.

Small models are sensitive to the wording, and favour the choice that is named first. So the user's
order is never used, and where it helps the question is asked in two orders. These wordings were
tuned on SmolVLM2; bench/choices.py and bench/screen_questions.py measure a change. The
runner has the same in text/choices.cpp.
"""

from collections.abc import Sequence
from string import ascii_uppercase

from vlmhost.constraints.choices import Choices, Wording
from vlmhost.modelfile.info import ModelInfo

# A decoder narrower than this follows instructions poorly. The 256M, at 576, picks letters at
# random, and in any other wording than "Yes or no?" says no to nearly every photo.
_MIN_WIDTH = 768


def wordings(question: str, choices: Choices, model: ModelInfo) -> list[Wording]:
    """Each is scored, and the results are averaged. A conversation keeps the last."""
    if choices.scoring == 1:
        return [_listed(question, choices.names)]
    names = sorted(choices.names, reverse=True)  # yes before no
    if len(names) > len(ascii_uppercase) or not follows_instructions(model):
        return [_listed(question, names)]
    word = _either if len(names) == 2 else _lettered
    return [word(question, names), word(question, names[::-1])]


def follows_instructions(model: ModelInfo) -> bool:
    width = model.metadata["decoder.width"]
    return not (isinstance(width, int) and width < _MIN_WIDTH)


def _listed(question: str, names: Sequence[str]) -> Wording:
    if len(names) == 2:
        first, second = names
        return Wording(f"{question}\n{first[0].upper()}{first[1:]} or {second}?")
    listing = f"Choices: {', '.join(names)}\n"
    return Wording(listing + question, start=len(listing))


def _either(question: str, names: Sequence[str]) -> Wording:
    return Wording(f"{question} Please answer {names[0]} or {names[1]}.")


def _lettered(question: str, names: Sequence[str]) -> Wording:
    """The multiple-choice form that vision-language models are trained on."""
    lines = "".join(
        f"{letter}. {name}\n" for letter, name in zip(ascii_uppercase, names, strict=False)
    )
    lead = "Question: "
    return Wording(f"{lead}{question}\nChoices:\n{lines}Answer with the letter.", names, len(lead))
