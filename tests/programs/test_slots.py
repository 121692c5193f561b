from hypothesis import given
from hypothesis import strategies as st

from programs.slots import fill
from programs.transcript import transcript
from tests.programs.transcripts import read_transcript

texts = st.lists(st.sampled_from(["### user", "### system", "\\", "\n", "\n\n", "\r", " ", "é", "{question}"])).map(
    "".join
)
turns = st.fixed_dictionaries({"role": st.sampled_from(["system", "user", "assistant"]), "content": texts})


@given(st.lists(turns, min_size=2, max_size=5))
def test_a_transcript_maps_back_to_its_messages(messages):
    assert read_transcript(transcript({"messages": messages})) == messages


@given(texts, texts)
def test_only_the_last_slot_is_filled_and_an_input_is_never_a_template(demos, context):
    request = {"prompt": f"{demos} {{context}} {{question}}!"}
    assert fill(request, {"question": "{context}", "context": context})["prompt"] == f"{demos} {context} {{context}}!"
