"""Fixtures that several test modules share."""

import pytest

import ope


@pytest.fixture
def read(tmp_path):
    def read(text, name="log.csv", **options):
        (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
        return ope.read_log(tmp_path / name, **options)

    return read
