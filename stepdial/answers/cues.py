"""Words that show what a sentence is doing. Each pattern is for lower-case text."""

import re

# What a reader returns when the reply speaks of its answer and gives no single one. Unlike None, it ends the search.
WITHHELD = ""

CHECK = re.compile(
    r"(?:^\W{0,6}(?:step \d+\W+)?|\()(?:check(?:ing)?|verify(?:ing)?|verification|proof|plugging|substituting back"
    r"|working backwards?|indeed|testing)\b"
    r"|\b(?:(?:to|let's|let me|let us|we|i|i'll|we'll|can|and|now) (?:check|verify|confirm|make sure)"
    r"|checking(?! account)|verifying|(?:double|sanity|cross|self|quick|as a)[- ](?:check|verif))"
)
CONFIRMATION = re.compile(
    r"\b(?:(?:which|this|that|it|and) (?:matches|agrees|confirms|(?:works|fits|holds)(?! \w)|is (?:correct|right|true))"
    r"|match(?:es|ing) (?:the|our|what)|(?:is|are) consistent|checks out|that's (?:right|correct)"
    r"|as (?:expected|required))\b(?! (?:with )?(?:option|choice|answer choice|\(\w\)))|[✓✔✅]"
)
CONCLUSION = re.compile(
    r"\W{0,6}(?:so|therefore|thus|hence|in conclusion|conclusion|consequently|finally|overall|in short|in summary"
    r"|in total|altogether|(?:this|that) means)\b"
)
REFUSAL = re.compile(
    r"(?:\bcan ?not|\bcan't|\bunable to|\bimpossible to|\bnot possible to|\bno way (?:to|of)|\bhard to|\bdifficult to)"
    r"(?: be)?(?: \w+ly)? (?:determin|answer|tell|say|know|calculat|comput|solv|decid|find|found|work out|give an?|pick"
    r"|choos|provide an?|help|classif)"
    r"|(?:\bnot|n't)(?: have| give| provide| given)? (?:enough|sufficient) (?:info|data|detail|context)"
    r"|\b(?:is|are|remains) (?:unknown|unanswerable|unsolvable|undetermined|not given)\W*$"
    r"|\b(?:might|could|may) (?:also|equally|just as well) be\b"
    r"|\b(?:insufficient|missing|more|additional) (?:info|data|details? (?:is|are))"
    r"|\b(?:question|problem|text|it) (?:does not|doesn't) (?:say|tell|specify|state|give|provide|mention)"
    r"|\b(?:i|we)(?: do not| don't) know|\bi(?:'m| am) (?:not sure|unsure)|\bno (?:valid |unique )?(?:solution"
    r"|answer)\b"
)
NO_ANSWER = re.compile(
    r"(?:it )?(?:unknown|unclear|uncertain|undetermined|indeterminate|undefined|ambiguous|depend(?:s|ent)|maybe\W*$"
    r"|inconclusive|impossible|somewhere|between|none of|not (?:known|clear|certain|possible|listed|among|given"
    r"|provided|available|determin|one of|in the|an option))"
)
ASIDE = re.compile(
    r"\W{0,4}(?:note\b|p\.s\.|i can (?:also|show|help)|i could|if you|would you|do you|please\b|thank|happy to)"
    r"|\W{0,4}(?:(?:my )?(?:confidence|certainty)(?: level| score)?\W{0,3}(?::|is\b)"
    r"|i(?:'m| am) (?:about )?\d+% (?:sure|certain|confident)\W*$)"
    r"|.*\b(?:let me know|feel free|hope (?:this|that|it) helps)"
)
SECOND_THOUGHT = re.compile(
    r"\b(?:wait(?=\W\W|\W?$| no\b| a )|hold on|hang on|hmm+|actually|on second thought|on reflection"
    r"|let me re(?!peat|state)"
    r"|no(?=[,:!—]| wait)|rather(?=,))"
)
ADMISSION = re.compile(
    r"\b(?:sorry|w?h?oops|apolog\w+|correction|scratch that|my (?:mistake|bad|error)|i meant?|make that"
    r"|(?<!if )(?<!had )(?:i|we) (?:forgot|overlooked|double[- ]counted|counted (?:\w+ ){1,3}twice)(?! nothing)"
    r"|i (?:missed|mis[a-z]+(?:ed|ead)|was wrong|made an? (?:\w+ )?(?:mistake|error))"
    r"|(?:that|this)(?:'s| is| was)(?: wrong| incorrect| not (?:right|correct)|n't (?:right|correct))"
    r"|(?:that|this) should (?:be|have been))\b"
)
REPLACEMENT = re.compile(
    r"\b(?:(?:that|it|this|result|total) (?:should|must) (?:actually )?(?:be|have been|read)|(?:^|(?<=[,.] ))should be"
    r"|make (?:that|it)|i meant?(?: to say)?|(?:i|we) get|(?:correct|right|real|actual) \w+ is|it(?:'s| is)"
    r"|that(?:'s| is)|correction|is actually|change (?:that|it) to"
    r"|(?:actually|sorry|oops|wait|rather|no)(?=[,:!—])|actually(?= (?:yes|no)[.!]))\b"
)
# Words that may stand between "The answer is" and the answer.
FILLER = re.compile(
    r"(?:[\s:,=≈~*>]|\.\.\.|[-—] (?!\d)|(?:therefore|thus|then|hence|still|indeed|actually|simply|just|clearly"
    r"|definitely"
    r"|obviously|certainly|most likely|likely|probably|possibly|approximately|approx|about|around|roughly|exactly"
    r"|generally|mostly|usually|typically|technically|essentially|basically|ultimately|absolutely"
    r"|i think|i believe|equal to|a total of|as follows|either|of course|in fact|also|now)\b\.?(?=[ ,:]))*+",
    re.IGNORECASE,
)
OR = r",? ?\(?(?:or|and/or)(?: (?:maybe|perhaps|possibly|else|it could be))?,? "
