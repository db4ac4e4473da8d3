import pytest

from tests.support.program import has_gpu


@pytest.fixture(params=["reference", "cpu", "cuda"])
def device(request):
    if request.param == "cuda" and not has_gpu():
        pytest.skip("no GPU")
    return request.param
