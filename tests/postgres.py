"""A fresh PostgreSQL database for one test. Import the fixture into the test module that needs it."""

import os
import uuid
from urllib.parse import urlsplit

import pytest


@pytest.fixture
def postgres_url():
    server = os.environ.get("STEPDIAL_TEST_POSTGRES")
    if not server:
        pytest.skip("set STEPDIAL_TEST_POSTGRES to a postgresql:// URL whose user may create databases")
    import psycopg

    name = f"stepdial_test_{uuid.uuid4().hex}"
    with psycopg.connect(server, autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        parts = urlsplit(server)
        yield f"{parts.scheme}://{parts.netloc}/{name}{'?' if parts.query else ''}{parts.query}"
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
