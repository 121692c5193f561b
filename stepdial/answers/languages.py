"""How replies in other languages than English label a question and state an answer. All words are in lower case."""

import re
from typing import NamedTuple


class Language(NamedTuple):
    question: str  # the labels of a question
    answer: str  # the words for "answer"
    verbs: str = ""  # what may stand between that word and the answer
    groups_with_dots: bool = False  # whether 1.200 is twelve hundred


_SPACED = {
    "German": Language("frage aufgabe", "antwort", "ist lautet beträgt", groups_with_dots=True),
    "Dutch": Language("vraag opgave", "antwoord", "is luidt", groups_with_dots=True),
    "Swedish": Language("fråga uppgift", "svaret svar", "är blir"),
    "French": Language("question problème exercice", "réponse", "est"),
    "Spanish": Language("pregunta problema ejercicio", "respuesta", "es", groups_with_dots=True),
    "Portuguese": Language("pergunta questão exercício", "resposta", "é", groups_with_dots=True),
    "Italian": Language("domanda esercizio", "risposta", "è", groups_with_dots=True),
    "Polish": Language("pytanie zadanie", "odpowiedź", "to brzmi"),
    "Russian": Language("вопрос задача", "ответ", "равен"),
    "Ukrainian": Language("питання запитання", "відповідь"),
    "Turkish": Language("soru", "cevap yanıt", groups_with_dots=True),
    "Indonesian": Language("pertanyaan soal", "jawabannya jawaban", "adalah", groups_with_dots=True),
    "Vietnamese": Language("câu_hỏi", "đáp_án trả_lời", "là", groups_with_dots=True),
    "Swahili": Language("swali", "jibu", "ni"),
    "Arabic": Language("السؤال سؤال", "الإجابة الجواب", "هي هو"),
    "Hindi": Language("प्रश्न सवाल", "उत्तर", "है"),
    "Bengali": Language("প্রশ্ন", "উত্তর", "হল হলো"),
    "Telugu": Language("ప్రశ్న", "సమాధానం"),
}
_UNSPACED = {
    "Chinese": Language("问题 問題 题目 題目 问 問", "答案 解答 答", "是 为 為 选 選 应 應 该 該 当 就"),
    "Japanese": Language("質問", "答え 正解", "は"),
    "Korean": Language("질문 문제", "정답 답", "은"),
    "Thai": Language("โจทย์ คำถาม", "คำตอบ", "คือ"),
}
_ALL = (*_SPACED.values(), *_UNSPACED.values())


def _words(*lists: str) -> tuple[str, ...]:
    return tuple(word.replace("_", " ") for words in lists for word in words.split())


def _either(*lists: str) -> str:
    return f"(?:{'|'.join(_words(*lists))})"


QUESTION_LABELS = _words(*(language.question for language in _ALL))
ANSWER_WORDS = _words(*(language.answer for language in _ALL))
GROUPS_WITH_DOTS = _words(*(language.answer for language in _ALL if language.groups_with_dots))

_COLON = r"\*{0,2}\s?[:：]"
# "La réponse correcte est", "Antwort:", "答案应该是", "【答案】"
STATEMENT = "|".join(
    [
        *(
            rf"{_either(language.answer)}(?: \w+){{0,3}}? {_either(language.verbs)}(?=[\s:])"
            for language in _SPACED.values()
            if language.verbs
        ),
        rf"{_either(*(language.answer for language in _SPACED.values()))}(?:(?: \w+)?{_COLON}| [-–—] )",
        *(
            rf"{_either(language.answer)}(?:{_either(language.verbs)}{{1,4}}(?![项項])[:：]?|{_COLON}|[】\]])"
            for language in _UNSPACED.values()
        ),
    ]
)

# Chinese picks an option with "故选B" or "正确选项是B", and rules one out with "不选A".
PICK_WORDS = ("选", "選", "正确", "正確", "符合")
PICK = (
    r"[选選][择擇]?(?:选项|選項)?(?=[\W的是]{0,8}(?:[a-z]+\{)*[a-z](?![a-z]))(?:的?是)?"
    r"|(?:正[确確]|符合\w\w)的?(?:[选選一][项項])?[是为為]"
)
NOT_ASSERTED = r"(?:不(?:能|[应應][该該]?|可以?|要|会)?|若|如果|假[如设]|误|错|别)$"
_ENDORSEMENT = re.compile(
    r"(?:[选選][项項])? ?\(?(?<![A-Za-z])([A-Z])\)? ?(?:[选選]?[项項])?"
    r"(?:说法)?[是为為]?(?:正[确確]|对的|最?符合|最合适)"
)


def is_plain_english(lower: str) -> bool:
    """Whether the reply is plainly English, which spares most replies the search for all these words."""
    return lower.isascii() and "the " in lower


def with_english_endorsements(sentence: str) -> str:
    """`sentence` with "(B) is correct" for "B项正确"."""
    return sentence if sentence.isascii() else _ENDORSEMENT.sub(r" (\1) is correct ", sentence)
