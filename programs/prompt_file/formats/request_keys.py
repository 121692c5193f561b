"""The top-level keys that a request body may have beside its model and its messages."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from stepdial.errors import BadInput
from stepdial.tasks.wording import quoted

_KEYS_BY_SERVER = {
    "OpenAI": """audio background best_of context_management conversation echo frequency_penalty function_call functions
        include logit_bias logprobs max_completion_tokens max_output_tokens max_tokens max_tool_calls metadata
        modalities moderation n parallel_tool_calls prediction presence_penalty previous_response_id prompt_cache_key
        prompt_cache_options prompt_cache_retention reasoning reasoning_effort response_format safety_identifier seed
        service_tier stop store stream stream_options suffix temperature text tool_choice tools top_logprobs top_p
        truncation user verbosity web_search_options data_sources extra_body""",
    "Anthropic": """anthropic_beta anthropic_version cache_control container inference_geo mcp_servers output_config
        output_format speed stop_sequences thinking top_k""",
    "vLLM": """add_generation_prompt add_special_tokens allowed_token_ids bad_words cache_salt chat_template
        chat_template_kwargs continue_final_message documents guided_choice guided_decoding_backend guided_grammar
        guided_json guided_regex guided_whitespace_pattern ignore_eos include_reasoning include_stop_str_in_output
        length_penalty logits_processors min_p min_tokens mm_processor_kwargs priority prompt_logprobs
        repetition_penalty request_id return_token_ids return_tokens_as_token_ids skip_special_tokens
        spaces_between_special_tokens stop_token_ids structural_tag structured_outputs thinking_token_budget
        truncate_prompt_tokens use_beam_search vllm_xargs enable_thinking thinking_budget""",
    "llama.cpp": """cache_prompt dry_allowed_length dry_base dry_multiplier dry_penalty_last_n dry_sequence_breakers
        dynatemp_exponent dynatemp_range grammar id_slot json_schema lora min_keep mirostat mirostat_eta mirostat_tau
        n_indent n_keep n_predict n_probs parse_tool_calls post_sampling_probs reasoning_budget reasoning_format
        repeat_last_n repeat_penalty return_tokens samplers t_max_predict_ms thinking_budget_tokens timings_per_token
        top_n_sigma typical_p xtc_probability xtc_threshold""",
    "Ollama": "format keep_alive options raw think",
    "OpenRouter": "models plugins preset provider route session_id top_a transforms usage",
}
_KNOWN = {key for keys in _KEYS_BY_SERVER.values() for key in keys.split()}
# An API takes an object under each of these. A text there is the owner's own use of the word.
_OBJECTS = {"options", "output_format", "provider", "reasoning", "response_format", "text", "thinking", "usage"}


def check_keys(settings: Mapping[str, Any]) -> None:
    """Refuse a key that no API has. It is a slip, or something that the owner's own code turns into the request."""
    if (key := next((key for key, value in settings.items() if not _is_known(key, value)), None)) is None:
        return
    close = get_close_matches(key.lower(), {"model", "system", "messages", *_KNOWN} - {key}, n=1, cutoff=0.8)
    raise BadInput(
        f"Its key {quoted(key)} is no setting that stepdial knows. "
        + (f'Did you mean "{close[0]}"? ' if close else "")
        + 'If your server takes it, put it under "extra_body". If it is only a note, take it out. If your code builds '
        "the request from it, take the requests with `stepdial record`."
    )


def _is_known(key: str, value: Any) -> bool:
    if key == "user":  # It is an id. With a placeholder, it is a message.
        return "{" not in str(value)
    return key in _KNOWN and not (key in _OBJECTS and isinstance(value, str | list))
