"""Seeded random checkpoints of Llama and Mistral, as their makers store them."""

import json

import torch
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    LlamaTokenizer,
    TokenizersBackend,
)

from tests.support.checkpoints import randomised
from tests.support.families import edit_json

_CORPUS = [
    "What is in this picture? The picture shows a cat and a cup of coffee on the table.",
    "Explain why the sky is blue.\n\nQuestion: Hello there\n\nAnswer: user system assistant",
]

# Each frames a turn as the models that it is named for do.
ZEPHYR = (
    "{% for m in messages %}\n{{ '<|' + m.role + '|>\\n' + m.content + eos_token }}\n"
    "{% endfor %}{{ '<|assistant|>\\n' }}"
)
INST = (
    "{% set ns = namespace(system='') %}{% for m in messages %}"
    "{% if m.role == 'system' %}{% set ns.system = '<<SYS>>\\n' + m.content + '\\n<</SYS>>\\n\\n' "
    "%}"
    "{% elif m.role == 'user' %}{{ bos_token }}[INST] {{ (ns.system + m.content).strip() }} [/INST]"
    "{% set ns.system = '' %}"
    "{% else %} {{ m.content.strip() }} {{ eos_token }}{% endif %}{% endfor %}"
)
HEADERS = (
    "{{ bos_token }}{% if tools is none %}Year: {{ strftime_now('%Y') }}{% endif %}"
    "{% for m in messages + [{'role': 'assistant'}] %}"
    "<|start_header_id|>{{ m.role }}<|end_header_id|>{{ '\\n\\n' }}"
    "{% if not loop.last %}{{ m.content | trim }}<|eot_id|>{% endif %}{% endfor %}"
)
_LLAMA_3_CONTROLS = ["begin_of_text", "end_of_text", "eot_id", "start_header_id", "end_header_id"]

_DECODER = {
    "hidden_size": 96,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "intermediate_size": 172,
    "num_hidden_layers": 2,
    "max_position_embeddings": 2048,
}
_LLAMA_3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500000.0,
    "factor": 32.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 128,  # so that all three bands show in a short prompt
}


def _train(pre_tokenizer, alphabet=()):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    trainer = trainers.BpeTrainer(initial_alphabet=list(alphabet), show_progress=False)
    tokenizer.train_from_iterator(_CORPUS, trainer)
    model = json.loads(tokenizer.to_str())["model"]
    return list(model["vocab"]), [tuple(pair) for pair in model["merges"]]


def numbered(tokens):
    return {token: id for id, token in enumerate(tokens)}


def byte_level_vocabulary():
    splitter = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return _train(splitter, pre_tokenizers.ByteLevel.alphabet())


def save_tokenizer(tokenizer, folder):
    """transformers reads `legacy`, which decides where spaces go, but no longer writes it."""
    tokenizer.save_pretrained(folder)
    edit_json(folder / "tokenizer_config.json", ["legacy"], getattr(tokenizer, "legacy", False))


def sentencepiece_tokenizer(template=None, *, legacy=False):
    pieces, merges = _train(pre_tokenizers.Metaspace())
    tokens = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *pieces]
    options = {"legacy": legacy, "add_bos_token": True, "chat_template": template}
    return LlamaTokenizer(numbered(tokens), merges, **options)


def llama_3_tokenizer():
    tokens, merges = byte_level_vocabulary()
    tokenizer = Tokenizer(models.BPE(numbered(tokens), merges, ignore_merges=True))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([f"<|{name}|>" for name in _LLAMA_3_CONTROLS])
    start = "<|begin_of_text|>"
    tokenizer.post_processor = processors.TemplateProcessing(
        f"{start} $A", special_tokens=[(start, len(tokens))]
    )
    return TokenizersBackend(
        tokenizer_object=tokenizer, bos_token=start, eos_token="<|eot_id|>", chat_template=HEADERS
    )


def make_text_model(folder, tokenizer, model_type="llama", ends=None, **options):
    options = _DECODER | {"vocab_size": len(tokenizer) + 3, "tie_word_embeddings": False} | options
    torch.manual_seed(0)
    model = randomised(
        AutoModelForCausalLM.from_config(AutoConfig.for_model(model_type, **options))
    )
    if model.config.tie_word_embeddings:  # or each token would only ever predict itself
        model.get_input_embeddings().weight.data /= 4
    ends = ends or [tokenizer.eos_token]
    model.generation_config.eos_token_id = tokenizer.convert_tokens_to_ids(ends)
    model.save_pretrained(folder)
    save_tokenizer(tokenizer, folder)
    return folder


def make_tinyllama(folder):
    return make_text_model(folder, sentencepiece_tokenizer(ZEPHYR), num_key_value_heads=1)


def make_llama_2(folder):
    make_text_model(folder, sentencepiece_tokenizer(INST), num_key_value_heads=4)
    tensors = load_file(folder / "model.safetensors")
    tensors["model.layers.0.self_attn.rotary_emb.inv_freq"] = torch.ones(12)
    save_file(tensors, folder / "model.safetensors")
    return folder


def make_llama_3(folder):
    options = {"head_dim": 128, "rope_parameters": _LLAMA_3_ROPE, "tie_word_embeddings": True}
    ends = ["<|end_of_text|>", "<|eot_id|>"]
    return make_text_model(folder, llama_3_tokenizer(), ends=ends, **options)


def make_mistral(folder):
    """Like neural-chat's, its checkpoint has no chat template."""
    tokenizer = sentencepiece_tokenizer(legacy=True)
    return make_text_model(folder, tokenizer, "mistral", sliding_window=11)


def make_biased_llama(folder):
    return make_text_model(folder, llama_3_tokenizer(), attention_bias=True, mlp_bias=True)


MAKERS = {
    "tinyllama": make_tinyllama,
    "llama-2": make_llama_2,
    "llama-3": make_llama_3,
    "mistral": make_mistral,
    "biased-llama": make_biased_llama,
}
