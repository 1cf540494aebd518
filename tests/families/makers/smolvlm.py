"""Seeded random checkpoints of SmolVLM. Most other tests use the same maker."""

from functools import partial

from tests.support.checkpoints import make_checkpoint

MAKERS = {"smolvlm2": make_checkpoint, "smolvlm": partial(make_checkpoint, model_type="idefics3")}
