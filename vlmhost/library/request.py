"""What a model is asked."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field

from vlmhost.base.cancel import CancelToken
from vlmhost.base.settings import Generation
from vlmhost.constraints.parse import Constraint
from vlmhost.prompt.messages import Message
from vlmhost.protocol import Prediction
from vlmhost.text_layer.yes_no.evidence import Evidence


@dataclass(frozen=True)
class Request:
    # A whole conversation, whose last message is to be answered. A string is continued as it is,
    # with no chat template.
    prompt: Sequence[Message] | str
    generation: Generation = field(default_factory=Generation)
    constraint: Constraint = None
    _: KW_ONLY
    prefill_ids: Sequence[int] = ()  # the start of the answer, from which the model goes on
    # The ids that the answer is likely to have. They change only how soon it comes.
    prediction: Prediction = ()
    may_drop_turns: bool = False  # the oldest, if the context is full; otherwise that is an error
    counts_thoughts: bool = False  # whether max_tokens limits thoughts and answer together
    evidence: Evidence | None = None  # of a screen, if the choices are yes and no
    preprocess_ms: float = 0.0  # that its pictures took
    cancel_token: CancelToken = field(default_factory=CancelToken)
