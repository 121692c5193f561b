from stepdial.tasks import Question


def test_a_question_accepts_its_answer_and_its_aliases():
    question = Question("Which country?", "United Kingdom", aliases=("UK", "Britain"))
    assert all(question.accepts(answer, "text") for answer in ("united kingdom", "uk.", "Britain"))
    assert not any(question.accepts(answer, "text") for answer in ("England", "", None))
    assert Question("Half?", "0.5").accepts("1/2", "number")
