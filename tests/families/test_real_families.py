"""The families whose weights can be downloaded, against transformers in fp32."""

import functools
import math

import pytest
from PIL import Image
from transformers import Idefics3Processor
from transformers.models.idefics3.image_processing_pil_idefics3 import Idefics3ImageProcessorPil

from tests.support.families import InProcess
from tests.support.reference import prompt_of
from tests.support.running import CAT
from vlmhost import Session
from vlmhost.base.progress import Reporter
from vlmhost.families.reference import Reference
from vlmhost.library.session import Turn
from vlmhost.models import store
from vlmhost.models.catalogue import ALIASES

pytestmark = pytest.mark.slow
matrix = functools.partial(pytest.param, marks=pytest.mark.matrix)

TEXT = "smollm2-135m"
EXACT = ["--local", "--weights", "f16", "--precision", "high", "--json"]
REAL = [TEXT, "smolvlm-256m", "smolvlm2-256m", "smolvlm2-500m", "granite-docling"]


def verified(alias, *options):
    done = InProcess("verify", "-m", alias, "--local", "--json", *options)
    stages = done.records[0]["stages"]
    print(f"\n{alias} {options}: {'; '.join(stage['detail'] for stage in stages)}")
    done.ok()
    return stages[-1]["figures"]


@pytest.mark.parametrize(
    ("alias", "backend"),
    [(TEXT, "cpu"), matrix(TEXT, "vulkan"), *(matrix(alias, "cpu") for alias in REAL[1:])],
)
def test_exact_arithmetic(alias, backend):
    figures = verified(alias, *EXACT, "--backend", backend, "-n16")
    assert figures["kl"] < 1e-8
    assert figures["agreement"] == 1


@pytest.mark.matrix
@pytest.mark.parametrize(
    ("alias", "weights"), [*((alias, "q8") for alias in REAL), (TEXT, "f16"), (TEXT, "q4")]
)
def test_verify_passes_at_its_defaults(alias, weights):
    assert verified(alias, "--weights", weights)["tokens"] > 50


@pytest.mark.parametrize("alias", [TEXT, *map(matrix, REAL[1:])])
def test_the_alias_knows_its_size(alias):
    checkpoint = store.locate(alias, Reporter()).on_disk()
    count = sum(math.prod(checkpoint.shape(name)) for name in checkpoint.tensor_files)
    size = sum((checkpoint.folder / file).stat().st_size for file in checkpoint.weight_files())
    assert count == ALIASES[alias].parameters
    assert size == pytest.approx(count * ALIASES[alias].download_bytes_per_weight, rel=0.001)


def test_a_text_chat_is_what_transformers_generates_and_reuses_its_past():
    reference = Reference(store.locate(TEXT, Reporter()).on_disk())
    conversation, computed = [("system", "Answer in one sentence.")], 0
    options = {"weights": "f16", "precision": "high", "system": conversation[0][1]}
    with Session(TEXT, local=True, **options) as session:
        for question, word in [("What is the capital of France?", "Paris"), ("Of Italy?", "Rome")]:
            conversation.append(("user", question))
            prompt = reference.prompt_ids(conversation, None)
            *expected, end = reference.answer(prompt, [], 40)[0]
            answer = session.ask(question)
            assert answer.text == reference.tokenizer.decode(expected)
            assert word in answer.text
            assert end in reference.end_tokens
            assert answer.to_dict()["cached_tokens"] == computed
            computed = len(prompt) + len(expected)
            conversation.append(("assistant", answer.text))


@pytest.mark.matrix
def test_a_real_base_model_continues_a_text():
    model = ["--local", "-m", "HuggingFaceTB/SmolLM2-135M"]
    InProcess("ask", *model, "Hello").refused(2, "no chat template")
    done = InProcess("ask", *model, "--raw", "--echo", "-n3", "One, two, three,").ok()
    assert done.stdout.startswith("One, two, three, four")


@pytest.mark.matrix
def test_the_first_smolvlm_is_prompted_as_its_own_processor_does():
    checkpoint = store.locate("smolvlm-256m", Reporter()).described()
    images = Idefics3ImageProcessorPil.from_pretrained(checkpoint.folder)
    processor = Idefics3Processor(images, checkpoint.tokenizer, 64, checkpoint.chat_template)
    content = [{"type": "image"}, {"type": "text", "text": "What?"}]
    text = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True
    )
    session = Session("smolvlm-256m", local=True, text_layer=False)
    ours = prompt_of(session, Turn("What?", (session.model.pictures.attach(CAT, split=True),)))
    assert ours.ids == processor(images=[Image.open(CAT)], text=text)["input_ids"][0]
