"""What a model is asked when it adds a step or merges two. Each docstring is the instruction that it reads."""

import dspy


class WriteStep(dspy.Signature):
    """Write the next step of the reasoning."""

    question: str = dspy.InputField()
    steps: str = dspy.InputField(desc="the steps above the new one, one a line")
    note: str = dspy.InputField(desc="what to write about, and why any earlier attempt was rejected")
    step: str = dspy.OutputField(desc="one sentence")


class ExplainWord(WriteStep):
    """Say what one word of the question means there. Do not solve the question or add facts about it."""


class RestateQuestion(WriteStep):
    """Read the question again and restate one part of it. Do not solve it or calculate anything."""


class SummarizeState(WriteStep):
    """Sum up what is known after the steps so far. Do not take the next step or calculate anything new."""


class VerifyResult(WriteStep):
    """Check the result of the steps against the question, for example by working backwards or by counting."""


class WriteEquation(WriteStep):
    """Write the latest calculation in the steps as an equation, with a letter for the quantity that it finds."""


class MergeSteps(dspy.Signature):
    """Merge the two sentences into one that is as short as possible. Keep every number and lose no information."""

    first: str = dspy.InputField()
    second: str = dspy.InputField()
    note: str = dspy.InputField(desc="why any earlier attempt was rejected")
    merged: str = dspy.OutputField(desc="one sentence")
