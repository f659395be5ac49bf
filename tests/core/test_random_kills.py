import pytest
from support.chaos import wreak


@pytest.mark.parametrize("seed", [1, 2])
def test_the_store_survives_kills_at_random_moments(tmp_path, seed):
    assert wreak(tmp_path / "store", 3, seed).total() == 3
