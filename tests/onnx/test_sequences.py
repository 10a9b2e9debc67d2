"""Sequences, optionals, strings, and ranks that only a run decides."""

import numpy as np
import pytest
from onnx_support import limber, run
from test_operators import Graph, floats, integers

# How PyTorch exports squeeze(1) of a dynamic axis.
SQUEEZE = """dims = Shape(x) size = Gather(dims, [1]) unit = Equal(size, [1])
    s = If<then_branch = drop () => (float[] t) { t = Squeeze(x, [1]) },
           else_branch = keep () => (float[] e) { e = Identity(x) }>(unit)"""


def test_nodes_are_repeated_for_each_rank_until_the_ranks_agree(tmp_path):
    body = """ positive = Relu(s) shape = Shape(s) out_same = Reshape(positive, shape)
        flat = Reshape(out_same, [-1])
        a = Neg(flat) b = Abs(a) c = Neg(b) d = Abs(c) out = Tanh(d)"""
    graph = Graph(tmp_path, "float[b, c, 4] x", SQUEEZE + body)
    for channels in (1, 3):
        graph.agrees(floats(2, channels, 4))
    assert (graph.imported().count("relu("), graph.imported().count("R.tanh(")) == (2, 1)


def test_a_rank_that_makes_no_sense_fails_only_when_it_occurs(tmp_path):
    graph = Graph(tmp_path, "float[b, c, 4] x", SQUEEZE + " out = Transpose<perm = [1, 0]>(s)")
    graph.agrees(floats(2, 1, 4))
    assert "rank" in graph.error(floats(2, 3, 4))


def test_many_choices_of_rank_in_a_row_stay_small(tmp_path):
    steps = " ".join(
        f"s{i} = Squeeze(x{i}) r{i} = Neg(s{i}) x{i + 1} = Reshape(r{i}, [-1])" for i in range(40)
    )
    graph = Graph(tmp_path, "float[n] x0", f"{steps} out = Abs(x40)")
    for length in (1, 3):
        graph.agrees(floats(length))
    assert graph.imported().count("R.negative(") < 400


def test_squeeze_without_axes_drops_the_sizes_that_are_one(tmp_path):
    graph = Graph(tmp_path, "float[a, 1, b, 3, c] x", "s = Squeeze(x) out = Neg(s)")
    for a, b, c in [(1, 1, 1), (2, 1, 4), (1, 5, 1), (2, 5, 1), (2, 0, 4)]:
        graph.agrees(floats(a, 1, b, 3, c))


def test_inputs_of_unknown_rank(tmp_path):
    graph = Graph(tmp_path, "float[] x, float[3] y", "sum = Add(x, y) out = Softmax(sum)")
    for shape in [(), (3,), (2, 1), (2, 1, 2, 1, 3)]:
        graph.agrees(floats(1, *shape)[0, ...], floats(3))
    assert "has rank 7, but the model was compiled for rank 0 or 1" in graph.error(
        floats(*[1] * 7), floats(3)
    )


def test_a_loop_may_change_a_rank(tmp_path):
    body = """out = Loop<body = step (int64 i, bool go, float[] v) => (bool again, float[] w) {
            again = Identity(go) wider = Unsqueeze(v, [0]) w = Neg(wider)
        }>(count, "", x)"""
    graph = Graph(tmp_path, "float[n] x, int64 count", body)
    for count in (0, 3):
        assert graph.run(floats(2), integers(count))[0].shape == (1,) * count + (2,)


def test_a_sequence_of_known_length_leaves_no_trace(tmp_path):
    body = """parts = SplitToSequence<axis = 1, keepdims = 0>(x) last = SequenceAt(parts, #-1)
        fewer = SequenceErase(parts, #0) more = SequenceInsert(fewer, last, #1)
        out = ConcatFromSequence<axis = -1, new_axis = 1>(more) out_count = SequenceLength(more)"""
    graph = Graph(tmp_path, "float[n, 3] x", body)
    graph.agrees(floats(2, 3))
    assert "vm.builtin.sequence" not in limber("inspect", graph.module, "--bytecode")


@pytest.mark.parametrize("split", ["(x)", "(x, size)", "(x, sizes)", "<keepdims = 0>(x)"])
def test_sequences_of_any_length(tmp_path, split):
    body = f"""out_parts = SplitToSequence{split} out_item = SequenceAt(out_parts, at)
        fewer = SequenceErase(out_parts, at) out_more = SequenceInsert(fewer, out_item, #0)
        out_joined = ConcatFromSequence<axis = 0>(out_more) out_count = SequenceLength(fewer)"""
    graph = Graph(tmp_path, "float[n, 2] x, int64 size, int64[k] sizes, int64 at", body)
    for at in (1, -1):
        graph.agrees(floats(7, 2), integers(3), integers([2, 4, 1]), integers(at))
    assert "position 9 is outside" in graph.error(
        floats(7, 2), integers(3), integers([7]), integers(9)
    )


def test_two_lists_that_grow_from_one_in_a_long_loop(tmp_path):
    body = """empty = SequenceEmpty()
        list = Loop<body = step (int64 i, bool go, seq(float[?]) v) =>
                (bool again, seq(float[?]) w) {
            again = Identity(go) f = Cast<to = 1>(i) item = Add(x, f) w = SequenceInsert(v, item)
        }>(count, "", empty)
        y = Neg(x) a = SequenceInsert(list, x) b = SequenceInsert(list, y)
        out_a = ConcatFromSequence<axis = 0>(a)
        out_b = ConcatFromSequence<axis = 1, new_axis = 1>(b)"""
    graph = Graph(tmp_path, "float[n] x, int64 count", body)
    for count in (0, 5):
        graph.agrees(floats(2), integers(count))
    assert graph.run(floats(2), integers(100_000))[0].shape == (200_002,)


def test_optional_and_sequence_inputs(tmp_path):
    body = """out_has = OptionalHasElement(maybe) out = SequenceLength(list)
        out_item = If<then_branch = yes () => (float[?] a) { a = OptionalGetElement(maybe) },
                      else_branch = no () => (float[?] b) { b = SequenceAt(list, #-1) }>(out_has)"""
    graph = Graph(tmp_path, "optional(float[n]) maybe, seq(float[m]) list", body)
    x, y = floats(2), floats(3)
    for inputs, expected in [
        ({"maybe": x}, [True, 0, x]),
        ({"list.0": x, "list.1": y}, [False, 2, y]),
    ]:
        np.testing.assert_equal(run(graph.module, inputs, tmp_path), expected)


def test_strings_are_moved_and_compared(tmp_path):
    body = """blank = Constant<value_string = ""> () other = Constant<value_strings = ["größe"]> ()
        is_blank = Equal(x, blank) out = Where(is_blank, other, x) out_same = Equal(out, y)
        turned = Transpose(out) flat = Reshape(turned, [-1]) out_all = Concat<axis = 0>(flat, y)"""
    graph = Graph(tmp_path, "string[n, 2] x, string[1] y", body, opset=19)
    x = np.array([["a", ""], ["日本", "größe"], ["new", "a"]])
    for given, y in [(x, "größe"), (np.asfortranarray(x), "new"), (x[:0], "")]:
        graph.agrees(given, np.array([y]))
    assert '["größe", "b"]' in limber(
        "run", graph.module, "--input", "text:,b", "--input", "text:c"
    )
    assert "parameter x of main: expected strings" in graph.error(floats(1, 2), np.array(["a"]))


@pytest.mark.parametrize("body", ["out = Add(x, x)", "out = Cast<to = 1>(x)"])
def test_strings_are_not_numbers(tmp_path, body):
    with pytest.raises(AssertionError, match="strings .* not supported"):
        Graph(tmp_path, "string[n] x", body)


def test_long_shape_operands(tmp_path):
    outputs = ", ".join(f"out{i}" for i in range(14))
    Graph(tmp_path, "float[n] x, int64[14] sizes", f"{outputs} = Split(x, sizes)").agrees(
        floats(91), integers(range(14))
    )
    Graph(tmp_path, "float[1, 1, 1, 1, 1, 2, n] x, int64[14] pads", "out = Pad(x, pads)").agrees(
        floats(1, 1, 1, 1, 1, 2, 3), integers([0] * 12 + [-1, 2])
    )


def test_a_mean_of_integers_does_not_overflow(tmp_path):
    graph = Graph(
        tmp_path,
        "int64[2] x, int64[3] at, int64[3] new",
        'out = ScatterElements<reduction = "mean">(x, at, new)',
        opset=29,
    )
    x, new = [2**63 - 1, -4], [2**63 - 1, 2**63 - 2, 1]
    assert graph.run(integers(x), integers([0, 0, -1]), integers(new))[0].tolist() == [
        2**63 - 2,
        -2,
    ]
