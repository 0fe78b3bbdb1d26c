import pytest
from hypothesis import settings

pytest.register_assert_rewrite("support", "oracle")

from support import FAMILIES, simulated  # noqa: E402  pytest must be told to rewrite its asserts first.

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=150)
settings.load_profile("seeded")


@pytest.fixture(params=FAMILIES)
def family(request):
    return request.param


@pytest.fixture
def data():
    return simulated()
