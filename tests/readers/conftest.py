from textwrap import dedent

import pytest


@pytest.fixture
def write(tmp_path):
    """Writes text, without its common indent, or bytes to a file in `tmp_path`."""

    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else dedent(content).lstrip("\n").encode())
        return path

    return write_file
