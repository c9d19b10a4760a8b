from typing import final

@final
class Results: ...
