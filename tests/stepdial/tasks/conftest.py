import pytest

from stepdial import BadInput
from stepdial.tasks import SheetOptions, load_task


@pytest.fixture
def load(tmp_path):
    def load(content, name="sheet.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_task(path, SheetOptions(**options))

    return load


@pytest.fixture
def refusal(load):
    def refusal(*arguments, **options):
        with pytest.raises(BadInput) as caught:
            load(*arguments, **options)
        return str(caught.value)

    return refusal
