import errno
import json
import zlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as numpy_st
from safetensors import safe_open

from sensitune.core.errors import SensituneError
from sensitune.storage.files import DamagedFile, read_state, write_file, write_state

keys = st.text("a/~01", max_size=3) | st.sampled_from(["state", "crc32", "__metadata__", "\ud800é"])
dtypes = numpy_st.scalar_dtypes() | numpy_st.unicode_string_dtypes() | numpy_st.byte_string_dtypes()
arrays = numpy_st.arrays(dtypes, numpy_st.array_shapes(min_dims=0, min_side=0, max_side=3))
leaves = st.none() | st.booleans() | st.integers() | st.floats() | keys | arrays | arrays.map(np.transpose)
values = st.recursive(leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=6)


def described(value):
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, dict):
        return [(key, described(item)) for key, item in value.items()]
    return list(map(described, value)) if isinstance(value, list) else repr(value)


@settings(max_examples=40)
@given(st.dictionaries(keys, values, max_size=3))
def test_a_state_comes_back_as_it_was(tmp_path_factory, state):
    path = tmp_path_factory.getbasetemp() / "round-trip"
    write_state(path, state)
    assert described(read_state(path)) == described(state)


def test_arrays_come_back_aligned_and_writable(tmp_path):
    state = {"odd": np.ones(3, np.int8), "text": np.array(["abc"]), "strided": np.arange(9.0)[::2]}
    write_state(tmp_path / "state", state)
    for name, array in read_state(tmp_path / "state").items():
        np.testing.assert_array_equal(array, state[name], strict=True)
        assert array.flags.aligned and array.flags.writeable


def test_numpy_scalars_and_tuples_become_json_values(tmp_path):
    write_state(tmp_path / "state", {"values": (np.int64(1), np.float32(0.5), np.bool_(True), np.str_("a"))})
    assert repr(read_state(tmp_path / "state")) == "{'values': [1, 0.5, True, 'a']}"


def test_the_file_is_laid_out_as_documented(tmp_path):
    path, weights = tmp_path / "state", np.arange(6, dtype=np.float32).reshape(2, 3)
    write_state(path, {"fits": [{"weights": weights, "cost": 2}], "labels": np.array(["yes", "no"])})
    with safe_open(path, "numpy") as file:
        [fit] = json.loads(file.get_tensor("state").tobytes())["fits"]
        np.testing.assert_array_equal(file.get_tensor(fit["weights"]["$tensor"]), weights, strict=True)
        content = b"".join(file.get_tensor(name).tobytes() for name in ("0", "1", "state"))
        assert file.get_tensor("crc32") == zlib.crc32(content)


@pytest.mark.parametrize("value", [np.array([None]), {1, 2}, np.zeros(1, "i4,f4")])
def test_what_would_not_come_back_is_refused(tmp_path, value):
    with pytest.raises(TypeError):
        write_state(tmp_path / "state", {"value": value})
    assert list(tmp_path.iterdir()) == []


def test_every_cut_and_every_altered_byte_is_noticed(tmp_path):
    write_state(tmp_path / "state", {"weights": np.arange(4.0), "cost": 1})
    whole = (tmp_path / "state").read_bytes()
    damaged = [whole + b"\0", bytes(len(whole)), bytes(4)]
    for at in range(len(whole)):
        damaged += [whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]]
    for number, content in enumerate(damaged):
        (tmp_path / str(number)).write_bytes(content)
        with pytest.raises(DamagedFile, match="is damaged"):
            read_state(tmp_path / str(number))


def test_a_missing_file_is_not_a_damaged_one(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_state(tmp_path / "absent")


def test_text_is_utf8_and_folders_are_made(tmp_path):
    write_file(tmp_path / "a" / "b" / "text", "é\n")
    assert (tmp_path / "a" / "b" / "text").read_bytes() == b"\xc3\xa9\n"


@pytest.mark.parametrize(
    ("failure", "raised", "remedy"),
    [
        (OSError(errno.ENOSPC, "No space left on device"), SensituneError, "No space.*Free some space"),
        (
            OSError(errno.EROFS, "Read-only file system"),
            SensituneError,
            "Read-only.*Make the folder writable",
        ),
        (KeyboardInterrupt(), KeyboardInterrupt, None),
    ],
)
def test_a_failed_write_keeps_the_old_file_and_leaves_no_other(
    tmp_path, monkeypatch, failure, raised, remedy
):
    def fail(*arguments):
        raise failure

    write_file(tmp_path / "file", "old")
    monkeypatch.setattr(Path, "replace", fail)
    with pytest.raises(raised, match=remedy):
        write_file(tmp_path / "file", "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
