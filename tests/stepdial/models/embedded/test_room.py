from stepdial.models.choice import open_model
from stepdial.models.ledger import Ledger
from stepdial.models.store import open_store
from tests.stepdial.models.asking import ask


def test_a_cut_reply_goes_on_with_more_room(tiny):
    ledger = Ledger("run")
    with open_store(None) as store, open_model(f"hf/{tiny()}", store=store, ledger=ledger) as model:
        cut = ask(model, max_tokens=4, temperature=1).reply
        whole = ask(model, max_tokens=model.own_limit(4, most=16), temperature=1).reply
    assert (cut.reply_tokens, whole.reply_tokens, ledger.spent.calls) == (4, 16, 2)
    assert whole.text.startswith(cut.text.rstrip("\ufffd"))
