"""Small random models, and the replies that transformers itself gives."""

import string

import torch
from dspy.lm15 import Config, Message, Request
from tokenizers import Tokenizer, decoders, models
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

TEMPLATE = "{% for m in messages %}[{{ m.role }}]{{ m.content }}\n{% endfor %}[assistant]"
END = 0
DEMO = [("user", "Ann has 2 pens and buys 3. How many now?"), ("assistant", "2 + 3 = 5.\nThe answer is 5.")]


def request(question="What is 4 + 4?", *, demo=DEMO, system=None, max_tokens=10, **config):
    messages = tuple(getattr(Message, role)(text) for role, text in [*demo, ("user", question)])
    return Request(model="m", system=system, messages=messages, config=Config(max_tokens=max_tokens, **config))


def save_tiny_model(folder, family, template=TEMPLATE, **settings):
    # One merge, which crosses the boundary between a raw prompt's demos and its question.
    vocabulary = {token: index for index, token in enumerate(["<end>", *string.printable, ".\n"])}
    tokenizer = Tokenizer(models.BPE(vocabulary, [(".", "\n")]))
    tokenizer.decoder = decoders.Fuse()
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, eos_token="<end>", chat_template=template)
    wrapped.save_pretrained(folder)
    sizes = {
        "vocab_size": len(vocabulary),
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 16,
        "max_position_embeddings": 1024,
        "initializer_range": 0.2,
        "bos_token_id": END,
        "eos_token_id": END,
        "pad_token_id": END,
    }
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(family, **sizes | settings))
    model.get_output_embeddings().weight.data[END] = 0  # Never the likeliest token, so greedy replies run on.
    model.save_pretrained(folder)
    return folder


def generated(model, prompt, max_tokens):
    prompt = torch.tensor([prompt], device=model.device)
    output = model.generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=max_tokens, do_sample=False)
    return output[0, prompt.shape[1] :].tolist()


def finish(batcher, jobs):
    """Each job's tokens, and the number of passes that they took."""
    passes = 0
    while unfinished := [job for job in jobs if not job.done]:
        batcher.advance(unfinished)
        passes += 1
        assert passes < 5000
    return [job.written for job in jobs], passes
