import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from stepdial.errors import BadInput, StorageError
from stepdial.models.ledger import Spent
from stepdial.models.store import Record, open_store
from tests.loopback import Loopback
from tests.postgres import postgres_url  # noqa: F401
from tests.stepdial.models.asking import ask, ask_all, echo

RECORD = Record("It's 4; -- 100% ? %s 😀", "stop", 100, 40, 10, 20, 5, 0.25, '{"a": 1}', 1.25)
WRITER = """
import itertools, sys
from stepdial.models.store import Record, open_store
store = open_store(sys.argv[1] or None)
for n in itertools.islice(itertools.count(), int(sys.argv[3])):
    print(store.put(str(n), Record(sys.argv[2], "stop", cost=1.0), run_id=sys.argv[2], model="m").text, flush=True)
"""


@pytest.fixture(params=["sqlite", "postgres"])
def url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


def start_writer(url, run_id, count):
    command = [sys.executable, "-c", WRITER, url or "", run_id, str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def test_a_record_comes_back_whole_and_is_billed_to_its_run(url):
    with open_store(url) as store:
        assert store.get("key") is None
        assert store.put("key", RECORD, run_id="a", model="m") == RECORD
    with open_store(url) as store:
        assert store.get("key") == RECORD
        assert store.spent("a") == Spent(1, 100, 40, 20, 5, 0.25)
        assert store.spent("b") == Spent()


def test_a_reply_keeps_its_own_time_or_none_when_it_is_bought_again(url):
    with open_store(url) as store:
        for key, first in {"timed": RECORD, "untimed": RECORD._replace(seconds=None)}.items():
            store.put(key, first, run_id="a", model="m")
            assert store.put(key, RECORD._replace(seconds=9.0), run_id="b", model="m") == store.get(key) == first


def test_one_unknown_price_makes_the_total_unknown(url):
    with open_store(url) as store:
        store.put("priced", RECORD, run_id="a", model="m")
        store.put("unpriced", RECORD._replace(cost=None), run_id="a", model="m")
        assert (store.spent("a").cost, store.spent("a").known_cost) == (None, 0.25)


def test_processes_that_race_from_an_empty_store_agree_and_each_pays_its_own(url):
    writers = [start_writer(url, run_id, 60) for run_id in "abc"]
    seen = [writer.communicate()[0].split() for writer in writers]
    assert len(seen[0]) == 60
    assert seen[0] == seen[1] == seen[2]
    with open_store(url) as store:
        assert [store.spent(run_id) for run_id in "abc"] == [Spent(calls=60, cost=60.0)] * 3


def test_a_killed_process_loses_nothing_that_it_had_stored(url):
    with start_writer(url, "a", 10**9) as writer:
        for _ in range(50):
            writer.stdout.readline()
        writer.kill()
        stored = 50 + len(writer.stdout.read().split())
    with open_store(url) as store:
        assert all(store.get(str(n)) for n in range(stored))


def test_another_format_is_refused(url):
    with open_store(url) as store:
        store._run("UPDATE stepdial_format SET format = 2")
    with pytest.raises(StorageError, match="format 2"):
        open_store(url)


def test_text_that_databases_refuse_is_still_stored(url, connect):
    with open_store(url) as store, Loopback(lambda body: "a\x00b\ud83d") as server:
        model = connect(server, store=store)
        assert ask(model).reply.text == ask(model).reply.text == "a\ufffdb\ufffd"
        assert server.answered == 1


@pytest.mark.parametrize("intact_bytes", [0, 8192])
def test_a_damaged_file_is_reported_and_left_alone(fresh_home, intact_bytes):
    with open_store(None) as store:
        store.put("key", RECORD, run_id="a", model="m")
    path = fresh_home / "replies.db"
    damaged = path.read_bytes()[:intact_bytes].ljust(path.stat().st_size, b"x")
    path.write_bytes(damaged)
    with pytest.raises(StorageError, match="damaged"), open_store(None) as store:
        store.get("key")
    assert path.read_bytes() == damaged


def test_a_home_that_is_not_a_folder_is_reported(fresh_home):
    fresh_home.write_text("")
    with pytest.raises(StorageError, match="Cannot write"):
        open_store(None)


def test_a_full_disk_stops_the_buying_and_keeps_earlier_replies(fresh_home, store, connect):
    with Loopback(lambda body: "long " * 5000) as server:
        model = connect(server)
        ask(model, "first")
        store._run("PRAGMA max_page_count = 1")
        outcomes = ask_all(model, range(20), threads=1)
        assert all(isinstance(each, StorageError) and "free space" in str(each) for each in outcomes)
        assert server.answered == 2
        assert ask(model, "first").replayed
    with closing(sqlite3.connect(fresh_home / "replies.db")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_lost_database_connection_is_made_again(postgres_url):  # noqa: F811
    with open_store(postgres_url) as store, open_store(postgres_url) as other:
        [(backend,)] = store._run("SELECT pg_backend_pid()")
        other._run("SELECT pg_terminate_backend(?, 2000)", (backend,))
        assert store.put("key", RECORD, run_id="a", model="m") == other.get("key") == RECORD


def test_two_machines_do_not_take_each_others_localhost_for_their_own(postgres_url, connect, monkeypatch):  # noqa: F811
    with open_store(postgres_url) as store, Loopback(echo) as server:
        ask(connect(server, store=store))
        assert ask(connect(server, store=store)).replayed
        monkeypatch.setattr("socket.gethostname", lambda: "elsewhere")
        assert not ask(connect(server, store=store)).replayed


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://me:hunter2@{}/db",
        "postgresql+psycopg://me@{}/db?password=hunter2",
        "postgresql://me:hunter2%zz@{}/db",
        "postgresql://me:x@hunter2@{}/db",
        "postgresql://me:hunter2/x@{}/db",
        "mysql://me:hunter2@{}/db",
    ],
)
def test_no_message_shows_the_password(template):
    pytest.importorskip("psycopg")
    with Loopback(echo) as gone:
        address = f"127.0.0.1:{gone.port}"
    with pytest.raises((StorageError, BadInput)) as raised:
        open_store(template.format(address))
    assert "hunter2" not in str(raised.value)
    assert raised.value.__cause__ is None
