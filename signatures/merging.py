"""What a model is asked when it merges two neighbouring steps. The docstring is the instruction that it reads."""

import dspy


class MergeSteps(dspy.Signature):
    """Merge the two sentences into one that is as short as possible. Keep every number and lose no information."""

    first: str = dspy.InputField()
    second: str = dspy.InputField()
    note: str = dspy.InputField(desc="why any earlier attempt was rejected")
    merged: str = dspy.OutputField(desc="one sentence")
