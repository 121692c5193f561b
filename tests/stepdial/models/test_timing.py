from tests.clock import take
from tests.loopback import Fault
from tests.scripted import Scripted
from tests.stepdial.models.asking import ask


def test_a_reply_has_the_time_of_the_attempt_that_brought_it_even_when_replayed(connect):
    attempts = [30, 20, 1.5]

    def respond(body):
        take(attempts.pop(0))
        if attempts:
            raise Fault("rate_limit")
        return "4"

    with Scripted(respond) as server:
        bought, replayed = ask(connect(server)), ask(connect(server))
    assert [(call.replayed, call.seconds) for call in (bought, replayed)] == [(False, 1.5), (True, 1.5)]
