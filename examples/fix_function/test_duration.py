from solution import format_duration


def test_whole_minutes():
    assert format_duration(120) == "2:00"


def test_seconds_have_two_digits():
    assert format_duration(65) == "1:05"
    assert format_duration(59) == "0:59"
