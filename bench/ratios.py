"""How two entrants of a race compare."""

import statistics


def time_ratio(rounds, name, rival):
    """The median of the rounds' own ratios.

    A shared machine changes pace, so two best times may come from different paces.
    """
    return statistics.median(
        ours / theirs for ours, theirs in zip(rounds[name], rounds[rival], strict=False)
    )
