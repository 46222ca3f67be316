import json

from sensitune.core.params import param_key


def test_equal_values_of_different_types_have_different_keys():
    values = [1, 1.0, True, "1", 0, 0.0, False, None, "None", [1], [1.0], {"a": 1}, {"a": 1.0}]
    assert len({param_key(value) for value in values}) == len(values)


def test_neither_key_order_nor_storage_changes_a_key():
    params = {"weights": {10: 1, 2: 3, "other": 0.5}, "ngrams": (1, 2)}
    reordered = {"ngrams": (1, 2), "weights": {"other": 0.5, 2: 3, 10: 1}}
    assert param_key(params) == param_key(reordered) == param_key(json.loads(json.dumps(params)))
