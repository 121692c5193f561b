"""What a model is asked when it writes a demo's reasoning again. Each docstring is the instruction that it reads."""

import dspy


class RewriteSteps(dspy.Signature):
    """Write the steps again, shorter."""

    question: str = dspy.InputField()
    steps: str = dspy.InputField(desc="the reasoning, one step a line")
    note: str = dspy.InputField(desc="why any earlier attempt was rejected")
    rewritten: str = dspy.OutputField(desc="one step a line")


class WriteNotes(RewriteSteps):
    """Rewrite the steps as very short notes, one a line: two or three words, a colon, then the calculation or fact.
    Keep every calculation and add nothing. Reply with the notes alone, in the language of the steps."""


class WriteCalculations(RewriteSteps):
    """Rewrite the steps as their calculations alone, one a line, each with its result.
    Use no words and no units, and add nothing. Reply with the calculations alone."""


class SolveBriefly(dspy.Signature):
    """Reason in as few words as you can, one step a line. End with the line "The answer is ..."."""

    task: str = dspy.InputField(desc="what is to be done with the question, if it does not say so itself")
    question: str = dspy.InputField()
    reply: str = dspy.OutputField()
