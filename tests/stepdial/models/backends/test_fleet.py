from stepdial.errors import ModelError
from stepdial.models.failures import CallFailed
from stepdial.models.lm import Call
from tests.loopback import Loopback, prompt_text
from tests.stepdial.models.asking import ask, ask_all, completion, echo, error


def all_answered(outcomes):
    return all(isinstance(each, Call) for each in outcomes)


def test_calls_are_spread_and_losing_a_server_midway_loses_none(connect, ledger, caplog):
    def die_midway(body):
        if second.answered >= 15:
            second.stop()
        return echo(body)

    with Loopback(echo, latency=0.005) as first, Loopback(die_midway, latency=0.005) as second:
        assert all_answered(ask_all(connect(first, second), range(100)))
    assert second.answered >= 15
    assert ledger.spent.calls == 100
    assert len(caplog.records) <= 1


def test_a_server_that_comes_back_is_used_again(connect, caplog, monkeypatch):
    monkeypatch.setattr("stepdial.models.retry.LONGEST_WAIT", 0.02)
    with Loopback(echo) as gone:
        pass
    with Loopback(echo, latency=0.01) as steady:
        model = connect(gone, steady)
        assert all_answered(ask_all(model, range(8)))
        with Loopback(echo, port=gone.port) as back:
            assert all_answered(ask_all(model, range(8, 30), threads=2))
    assert back.answered > 0
    assert caplog.text.count("cannot be reached") == 1


def test_a_server_that_only_fails_gets_little_of_the_work(connect):
    with Loopback(echo, latency=0.005) as good, Loopback(lambda body: error(500, "Broken.")) as broken:
        assert all_answered(ask_all(connect(good, broken), range(80)))
    assert len(broken.requests) < 25


def test_a_server_without_the_model_is_dropped_and_the_last_is_fatal(connect, caplog):
    def unknown(body):
        return error(404, "No such model.")

    with Loopback(unknown) as wrong, Loopback(unknown) as also_wrong, Loopback(echo) as right:
        assert all_answered(ask_all(connect(wrong, right), range(10), threads=1))
        assert len(wrong.requests) == 1
        assert "does not serve tiny" in caplog.text
        assert all(isinstance(each, ModelError) for each in ask_all(connect(wrong, also_wrong), range(10, 20)))


def test_one_rejected_prompt_costs_no_server_its_place(connect):
    def picky(body):
        return error(400, "No.") if prompt_text(body) == "odd" else "fine"

    with Loopback(picky) as first, Loopback(picky) as second:
        outcomes = ask_all(connect(first, second), ["a", "odd", "b", "c"], threads=1)
    assert isinstance(outcomes[1], CallFailed)
    assert len(first.requests) == len(second.requests) == 2


def test_changing_the_list_of_servers_keeps_the_replies(connect):
    with Loopback(echo) as a, Loopback(echo) as b, Loopback(echo) as c:
        first = connect(a, b)
        ask(first)
        for servers in ((b, a), (b,), (c, b), (c,)):
            later = connect(*servers)
            assert ask(later).replayed
            assert later.identity == first.identity


def test_separate_servers_share_nothing_until_they_are_listed_together(connect):
    with Loopback(lambda body: "A") as a, Loopback(lambda body: "B") as b:
        connect(a, b, dry_run=True)
        assert [ask(connect(server)).reply.text for server in (a, b)] == ["A", "B"]
        ask(connect(b), "only asked of b")
        assert ask(connect(a, b), "only asked of b").replayed
        assert not ask(connect(a, b, name="another"), "only asked of b").replayed


def test_a_server_that_answers_as_another_model_is_pointed_out_once(connect, caplog):
    with Loopback(lambda body: completion({"content": "4"}, model="huge")) as server:
        ask_all(connect(server), range(3))
    assert caplog.text.count("answers as 'huge'") == 1
