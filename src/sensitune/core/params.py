"""Gives hyperparameter values one identity, for comparing and grouping them."""

import json


def param_key(value: object) -> str:
    """Return a string that is equal for two JSON values only if they have the same types and contents.

    `==` will not do: it equates 1, 1.0 and True, while `max_features=1` and `max_features=1.0` are different
    models. The order of a dictionary's keys does not matter, nor does storing the value as JSON.
    """
    # The round trip turns every dictionary key into a string, so that keys of mixed types can be sorted.
    return json.dumps(json.loads(json.dumps(value, default=repr)), sort_keys=True)
