"""The signature of the programs that answer questions."""

import dspy


class Answer(dspy.Signature):
    """Answer the question. End with the line "The answer is ..."."""

    question: str = dspy.InputField()
    reasoning: str = dspy.OutputField(desc="one step a line")
    answer: str = dspy.OutputField()


class StateAnswer(dspy.Signature):
    """State the answer that the reasoning reached."""

    question: str = dspy.InputField()
    reasoning: str = dspy.InputField()
    answer: str = dspy.OutputField()
