"""What the name of a field, tag or label says of the text under it."""

import re

REASONING = re.compile(
    r"reasoning|rationale|think|thought|explanation|analysis|justification|scratchpad|step.by.step|(?:\b|_)cot\b"
    # These count only as a whole name: "refund_reason" and "next_steps" are data.
    r"|(?:^|\.)(?:reasons?|(?:solution.|calculation.)?steps|work(?:ings?)?|why)$",
    re.IGNORECASE,
)
ANSWER = re.compile(
    r"(?:.*[._ -])?(?:answer|label|result|category|class|classification|verdict|decision|prediction|output)",
    re.IGNORECASE,
)
SCORE = re.compile(r"(?:.*[._ -])?(?:score|rating|grade)", re.IGNORECASE)
# The rest are matched against a `plain_name`.
QUESTION = re.compile(
    r"(?:.* )?(?:q|h|question|problem|input|user|human|customer|text|query|request|message|prompt|context|passage"
    r"|options|choices)"
)
# These may stand for the whole reply, and not for a part of it.
WHOLE_REPLY = re.compile(r"a|ai|bot|model|agent|(?:.* )?(?:assistant|output|response|reply|solution|completion|ideal)")
EXAMPLE = re.compile(r"(?:.* )?(?:example|sample|demo|demonstration|shot|case)s?")
BAD = "(?:bad|wrong|incorrect|counter)"
COUNTEREXAMPLE = re.compile(rf"\b{BAD}")


def is_of_a_reply(name: str) -> bool:
    return bool(REASONING.search(name) or any(each.fullmatch(name) for each in (WHOLE_REPLY, ANSWER, SCORE)))


def plain_name(name: str) -> str:
    """The name in lower-case words with no number, so that "Example_2" and "example 3" are one."""
    return " ".join(re.sub(r"\(.*\)|[\W\d_]", " ", name).casefold().split())
