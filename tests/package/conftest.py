import pytest

from support import ROOT, checkout


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    return checkout.make_bundle(ROOT, tmp_path_factory.mktemp("bundle"))
