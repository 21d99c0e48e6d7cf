import pytest

pytest.register_assert_rewrite("support")

from support import in_an_empty_folder  # noqa: F401
