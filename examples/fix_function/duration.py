def format_duration(seconds):
    """Minutes and seconds, as on a clock: 65 gives "1:05"."""
    minutes = seconds / 60
    rest = seconds % 60
    return f"{minutes}:{rest}"
