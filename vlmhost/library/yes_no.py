"""Yes or no about a screen: the layer decides what it can, and the model's answer must hold up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from vlmhost.constraints.choice_scorer import Chosen, Encode
from vlmhost.constraints.choices import Choices
from vlmhost.constraints.parse import Constraint
from vlmhost.inputs.attachment import Attachment
from vlmhost.inputs.pictures import Picture, Screenshot
from vlmhost.inputs.screenshots import looks_like_a_screenshot
from vlmhost.library.screen_picture import ScreenPicture
from vlmhost.preprocess import layer_of
from vlmhost.text_layer.finder import LayerFinder
from vlmhost.text_layer.yes_no.evidence import Evidence, Weighed

if TYPE_CHECKING:
    from vlmhost.text_layer.screen.screen import Screen

_PAIRS = (("no", "yes"), ("false", "true"))


def no_and_yes(constraint: Constraint) -> tuple[str, str] | None:
    """The two choices as the user spells them, if they are these."""
    if not isinstance(constraint, Choices):
        return None
    names = sorted(constraint.names, key=str.lower)
    return (names[0], names[1]) if tuple(map(str.lower, names)) in _PAIRS else None


def evidence_for(
    question: str, constraint: Constraint, shown: Sequence[Attachment], finder: LayerFinder
) -> Evidence | None:
    """None unless it is a yes-or-no question about one screen, with the text layer on."""
    if not (no_and_yes(constraint) and len(shown) == 1):
        return None
    if not (screen := _screen_of(shown[0], finder)):
        return None
    from vlmhost.text_layer.yes_no.examine import examine

    return examine(screen, question)


@dataclass(frozen=True)
class Weighing:
    """Makes one answer of the evidence and the model's choice."""

    evidence: Evidence
    names: tuple[str, str]  # of no and of yes
    encode: Encode

    def choose(self, models: Chosen | None) -> tuple[Chosen, Weighed]:
        """The model is not asked if the evidence has the answer."""
        no, yes = self.names
        weighed = self.evidence.weigh(models.probabilities[yes] if models else 0.5)
        text = yes if weighed.is_yes else no
        ids = models.token_ids if models and models.text == text else self.encode(text)
        return Chosen(text, ids, {yes: weighed.probability, no: 1 - weighed.probability}), weighed


def _screen_of(attachment: Attachment, finder: LayerFinder) -> "Screen | None":
    picture, layer = attachment.picture, layer_of(attachment.tiling)
    if layer is None or not isinstance(picture, Picture):
        return None
    if isinstance(picture, ScreenPicture) and picture.screen.tree:
        return picture.screen
    if any(line.source == "pdf" for line in layer.lines):
        return None
    # A camera's preview or a photo that fills the screen is left to the model, as any photo is.
    signs = [isinstance(picture, Screenshot), bool(layer.lines or layer.doubts)]
    if not any(signs) or not (all(signs) or looks_like_a_screenshot(picture.decode())):
        return None
    if isinstance(picture, ScreenPicture):
        return picture.screen
    from vlmhost.library.screen.saved import saved_screen

    screen = saved_screen(picture, None, finder)
    if layer.lines and not layer.turn:
        screen.reader.whole = layer  # so that it is not read twice
    return screen
