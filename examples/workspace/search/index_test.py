import pytest

from search.index import Index


@pytest.fixture
def index():
    return Index({"short": "red apple", "long": "red pear plum fig lime", "twice": "pear pear kiwi"})


@pytest.mark.parametrize(
    ("query", "ranking"),
    [
        pytest.param("red", ["short", "long"], id="a shorter document wins"),
        pytest.param("pear", ["twice", "long"], id="a repeated term wins"),
        pytest.param("red kiwi", ["twice", "short", "long"], id="a rarer term wins"),
        pytest.param("the grape", [], id="nothing matches"),
    ],
)
def test_ranking(index, query, ranking):
    assert index.search(query) == ranking
