class Clock:
    """A clock that stands until a test moves it."""

    def __init__(self, now=1.7e9):
        self.now = now

    def __call__(self):
        return self.now
