"""What the tests share. They run against the installed package."""

import re
from collections.abc import Callable
from pathlib import Path

import pytest

import querna

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def session() -> querna.Session:
    return querna.Session(threads=2)


@pytest.fixture
def data() -> Path:
    return ROOT / "examples/data"


@pytest.fixture
def array_data() -> Path:
    return ROOT / "crates/querna-arrays/tests/data"


@pytest.fixture
def run_examples(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Callable[[str], int]:
    """Runs a page's Python examples in order, in a folder that has `examples/`, and counts them."""
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)

    def run(page: str) -> int:
        examples = re.findall(
            r"^```python\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
        )
        names: dict[str, object] = {}
        for number, example in enumerate(examples, 1):
            exec(compile(example, f"{page}, example {number}", "exec"), names)  # noqa: S102
        return len(examples)

    return run
