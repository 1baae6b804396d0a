from solution import unique


def test_drops_repeats():
    assert unique([1, 1, 2]) == [1, 2]


def test_keeps_order():
    assert unique([3, 1, 3, 2]) == [3, 1, 2]


def test_empty():
    assert unique([]) == []
