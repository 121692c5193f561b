"""What the user has chosen to pay for. A folder may come from anyone, so only a flag or their reply store shows it."""

import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import dspy

from programs.prompt_file.opening import OpenedPrompt
from programs.prompt_folder import check_saved_settings
from stepdial.errors import BadInput
from stepdial.models.choice import open_model
from stepdial.models.endpoints import SERVER_KEY_VARIABLE, read_key
from stepdial.models.ledger import Ledger
from stepdial.models.model import Model
from stepdial.models.prices import Price, parse_price
from stepdial.models.store import ReplyStore, open_store
from stepdial.models.wire import Api
from sweeps.models import Models
from sweeps.settings import Settings


def remember_terms(models: Models, repeats: int) -> None:
    """Note a sweep's prices and repeats in the reply store, where no folder can change them."""
    for model in models.tested:
        if not model.in_process:
            models.store.remember(f"repeats on {model.identity}", str(repeats))
            if model.price:
                models.store.remember(f"price of {model.identity}", rates(model.price))


def look_up(name: str | dspy.LM | None, urls: Sequence[str], api: Api, store: ReplyStore) -> Model:
    """Open a model only to read its identity and listed price. It needs no key, and comes back closed."""
    with open_model(name, store=store, ledger=Ledger(""), base_urls=urls, api=api, dry_run=True) as model:
        return model


def require_chosen(name: str, urls: Sequence[str], api: Api, store: ReplyStore) -> None:
    """Refuse a paid model that a folder names, unless the user has bought replies from it before."""
    model = look_up(name, urls, api, store)
    # A provider's key also goes to whatever address is set for that provider, where no price is known.
    variable = model.client_hint["key_variable"]
    takes_a_key = variable not in (None, SERVER_KEY_VARIABLE) and read_key(variable)
    if (model.paid or takes_a_key) and not store.has_replies_of(model.identity):
        flags = shlex.join(["--model", name, *(part for url in urls for part in ("--base-url", url))])
        raise BadInput(
            f"Only the folder names the paid model {name}, as your reply store has no reply of it. A folder may come "
            f"from someone else, so it cannot choose what your key pays for. If you want that model, add: {flags}"
        )


def check_prompt_folder(path: Path, prompt: OpenedPrompt, settings: Settings, *, names_the_model: bool) -> None:
    """Refuse a prompt folder that chooses what the user pays for. A single file is the user's own request."""
    if not path.expanduser().is_dir():
        return
    check_saved_settings(prompt.file.settings | (prompt.saved.overrides if prompt.saved else {}), path)
    if names_the_model and prompt.model:
        with open_store(settings.storage) as store:
            require_chosen(prompt.model, settings.base_urls, settings.api, store)


def known_price(model: Model, stated: Price | None, store: ReplyStore) -> Price | None:
    """The price that a cap can rest on: at each tier, the dearer of the listed one and the one the user swept with.

    The price that a folder has `stated` counts only if the user has swept with it.
    """
    if model.in_process:
        return stated or model.price
    given = store.recall(f"price of {model.identity}")
    own = [rates(stated)] if stated and rates(stated) in given else given[-1:]
    swept_with = list(map(parse_price, own))

    def dearest(listed: Price | None) -> Price | None:
        return max(filter(None, [listed, *swept_with]), key=lambda price: price.most(1, 1), default=None)

    tiers = {tier: dearest(price) or price for tier, price in model.price.tiers.items()} if model.price else {}
    return replace(price, tiers=tiers) if (price := dearest(model.price)) else None


def has_chosen_repeats(model: Model, repeats: int, store: ReplyStore) -> bool:
    return repeats == 1 or str(repeats) in store.recall(f"repeats on {model.identity}")


def rates(price: Price) -> str:
    """The price as --price takes it."""
    return ",".join(f"{rate:.12g}" for rate in (price.input, price.output, price.cached_input) if rate is not None)
