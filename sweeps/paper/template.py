"""The paper's own zero-shot methods, which may take two calls: how they are built, and how they are graded."""

import dspy

from programs.zero_shot import MustThinkMoreSteps, ZeroShot, ZeroShotCoT, read_triggered
from stepdial.models.model import Model
from stepdial.tasks import Question
from sweeps.evaluate.scorer import AnswerScorer, Grade
from sweeps.space.dial import Parts
from sweeps.space.task_template import TaskTemplate
from sweeps.space.template import Output

METHODS = {"zero-shot": ZeroShot, "zero-shot-cot": ZeroShotCoT, "think-more": MustThinkMoreSteps}


class PaperTemplate(TaskTemplate):
    def program(self, parts: Parts, model: Model) -> dspy.Module:
        if parts.reference:
            return METHODS[parts.reference](self.kind, **self.options(model, parts.config))
        return super().program(parts, model)

    def run(self, program: dspy.Module, question: Question) -> dspy.Prediction:
        prediction = super().run(program, question)
        if isinstance(program, ZeroShot | ZeroShotCoT):
            prediction.triggered_in = program.layout
        return prediction


class PaperScorer(AnswerScorer):
    """A scorer that can also read a zero-shot method's last reply, which ends a sentence that the prompt began."""

    def grade(self, question: Question, output: Output) -> Grade:
        reply, prediction, _ = output
        if prediction is None or not (layout := prediction.get("triggered_in")):
            return super().grade(question, output)
        answer = read_triggered(reply, self.kind, self.choices(question), reader=self.reader)
        reasoning = prediction.reasoning
        # A continuation, or a second call with its short limit, may ramble on after it has stated the answer.
        excused = answer and (layout == "text" or reasoning)
        cut_off = True if prediction.get("cut_off") else False if excused else None
        shown = f"{reasoning}\n\n{reply}" if reasoning else None
        return Grade(answer, float(question.accepts(answer, self.kind)), reasoning, shown, cut_off)
