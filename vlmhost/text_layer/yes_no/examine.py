"""The one way to the evidence about a yes-or-no question."""

from vlmhost.text_layer.screen.screen import Screen
from vlmhost.text_layer.screen.verdict import HIDDEN_SCREEN
from vlmhost.text_layer.yes_no import labels
from vlmhost.text_layer.yes_no.evidence import Evidence
from vlmhost.text_layer.yes_no.grounding import weigh_words
from vlmhost.text_layer.yes_no.question import Question

_LONGEST = 500  # characters; a longer text is an instruction, and no single claim
_NOT_SIMPLE = "the question is no simple English one, whose words could be looked up"


def examine(screen: Screen, text: str) -> Evidence:
    if screen.is_hidden:
        return labels.unsure(HIDDEN_SCREEN)
    if len(text) > _LONGEST:
        return Evidence(_NOT_SIMPLE)
    question = Question.parse(text)
    if state := labels.of_state(screen, question):
        return state
    if labels.asks_for_states(screen, question):
        return labels.unsure("only the state of one switch, named by its label, can be looked up")
    if not question.is_understood:
        # A small model says yes to a near miss of a text, and overlooks a denial.
        is_for_model = not (question.quotes or question.has_denial)
        return Evidence(_NOT_SIMPLE) if is_for_model else labels.unsure(_NOT_SIMPLE)
    if question.only_asks_for_quotes:
        return labels.of_quotes(screen, question)
    return weigh_words(screen, question)
