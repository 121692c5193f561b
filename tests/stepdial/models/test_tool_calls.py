from dspy.lm15 import Message, Response, Usage

from stepdial.models.backends.faults import require_reply
from stepdial.models.tool_calls import with_calls_as_text


def test_the_older_form_of_a_call_is_a_reply():
    said = {"content": None, "function_call": {"name": "pick", "arguments": '{"tier": "box"}'}}
    data = {"choices": [{"message": said, "finish_reason": "function_call"}]}
    response = Response("1", "m", Message.assistant(""), "tool_call", Usage(), provider_data=data)
    assert with_calls_as_text(require_reply(response), {"function_call": {"name": "pick"}}).text == '{"tier": "box"}'
