"""Branches, loops and local functions, and the axes and sizes that only a run decides."""

import numpy as np
import onnx
import pytest
from onnx_support import assert_same, limber, peer_session, run
from test_operators import Graph, floats, integers


def test_branches_may_differ_in_size_and_fail_only_when_taken(tmp_path):
    body = """chosen = If<
            then_branch = yes () => (float[?] a) { a = Concat<axis = 0>(x, x) },
            else_branch = no () => (float[?] b) { b = Gather(x, [5, 0]) }>(c)
        out = Neg(chosen)"""
    graph = Graph(tmp_path, "float[n] x, bool c", body)
    graph.agrees(floats(2), np.array(True))
    graph.agrees(floats(6), np.array(False))
    assert "5" in graph.error(floats(2), np.array(False))


def test_a_branch_on_a_size(tmp_path):
    body = """size = Size(x) is_short = Less(size, #3)
        out = If<then_branch = yes () => (float[?] a) { a = Neg(x) },
                 else_branch = no () => (float[?] b) { b = Slice(x, [1], [3]) }>(is_short)"""
    graph = Graph(tmp_path, "float[n] x", body)
    for length in (0, 2, 7):
        graph.agrees(floats(length))


def test_a_loop_that_grows_and_stops_on_its_data(tmp_path):
    body = """out_grown, out_sums = Loop<body = step (int64 i, bool go, float[?] v) =>
                (bool again, float[?] longer, float total) {
            longer = Concat<axis = 0>(v, x)
            sizes = Abs(longer) total = ReduceSum<keepdims = 0>(sizes)
            again = Less(total, #20.0)
        }>(count, start, x)"""
    graph = Graph(tmp_path, "float[n] x, int64 count, bool start", body)
    for length, count, start in [(3, 100, True), (1, 2, True), (2, 0, True), (2, 4, False)]:
        graph.agrees(floats(length), integers(count), np.array(start))


def test_nested_loops_see_outer_values(tmp_path):
    body = """out = Loop<body = rows (int64 i, bool go, float[?] v) => (bool again, float[?] w) {
            again = Identity(go)
            w = Loop<body = columns (int64 j, bool on, float[?] u) => (bool more, float[?] t) {
                more = Identity(on) t = Add(u, x)
            }>(i, "", v)
        }>(count, "", x)"""
    graph = Graph(tmp_path, "float[n] x, int64 count", body)
    graph.agrees(floats(3), integers(5))


def test_a_scan_backwards_along_an_inner_axis(tmp_path):
    body = """out_last, out_all = Scan<num_scan_inputs = 1, scan_input_axes = [1],
            scan_input_directions = [1], scan_output_axes = [-1],
            body = step (float[?] state, float[?] item) => (float[?] next, float[?] seen) {
                half = Mul(state, #0.5) next = Add(half, item) seen = Neg(next)
            }>(first, x)"""
    graph = Graph(tmp_path, "float[n] first, float[n, t] x", body)
    for steps in (1, 70):
        graph.agrees(floats(3), floats(3, steps))


def test_axes_known_only_at_run_time(tmp_path):
    body = """out_sum = ReduceSum(x, axes) out_dropped = ReduceMax<keepdims = 0>(x, axes)
        out_wider = Unsqueeze(x, axes) out_same = Squeeze(out_wider, axes)
        out_slice = Slice(x, [1], [3], axes)
        axis = Gather(axes, #0) out_running = CumSum(x, axis)"""
    graph = Graph(tmp_path, "float[a, b, 4] x, int64[1] axes", body)
    for axis in (0, 1, -1):
        graph.agrees(floats(2, 5, 4), integers([axis]))
    assert "7" in graph.error(floats(2, 5, 4), integers([7]))


def test_sizes_that_depend_on_data(tmp_path):
    body = """is_positive = Greater(x, #0.0) out_where = NonZero(is_positive)
        flat = Reshape(is_positive, [-1]) kept = Compress(x, flat) out_kept = Softmax(kept)
        rounded = Round(x) out_distinct, out_first, out_inverse, out_counts = Unique(rounded)
        out_top, out_places = TopK(x, k)"""
    graph = Graph(tmp_path, "float[n, m] x, int64[1] k", body)
    graph.agrees(floats(3, 4), integers([2]))
    graph.agrees(-np.abs(floats(1, 2)), integers([1]))
    assert "k is 5" in graph.error(floats(3, 4), integers([5]))


def with_functions(folder, call, functions):
    opsets = '"" : 18, "local" : 1'
    text = f"<ir_version: 10, opset_import: [{opsets}]> g (float[n] x) => (float[?] y) {{ {call} }}"
    text += "".join(f'<domain: "local", opset_import: [{opsets}]> {f}' for f in functions)
    onnx.save(onnx.parser.parse_model(text), folder / "model.onnx")
    return folder / "model.onnx"


def test_functions_pass_attributes_on(tmp_path):
    functions = [
        "Leak <slope: float = 0.25> (v) => (w) { w = LeakyRelu<alpha: float = @slope>(v) }",
        "Twice <s> (v) => (w) { u = local.Leak<slope: float = @s>(v) w = local.Leak(u) }",
    ]
    model = with_functions(tmp_path, "y = local.Twice<s = 0.5>(x)", functions)
    inputs = {"x": floats(9)}
    assert_same(run(model, inputs, tmp_path), peer_session(model).run(None, inputs))


@pytest.mark.parametrize("calls", ["w = local.F(v)", "u = local.F(v) w = local.F(u)"])
def test_a_function_that_calls_itself_is_refused(tmp_path, calls):
    model = with_functions(tmp_path, "y = local.F(x)", [f"F (v) => (w) {{ {calls} }}"])
    assert "beyond the limit" in limber("compile", model, "-o", tmp_path / "m.lmb", status=1)


def test_sizes_that_are_broadcast_again_and_again_stay_small(tmp_path):
    steps = " ".join(
        f"u{i + 1} = Add(u{i}, v{i}) v{i + 1} = Sub(v{i}, u{i + 1})" for i in range(12)
    )
    graph = Graph(tmp_path, "float[n] u0, float[m] v0", f"{steps} out = Neg(v12)")
    for sizes in [(1, 3), (3, 1), (2, 2)]:
        graph.agrees(*map(floats, sizes))
    assert max(line.count("Select") for line in graph.imported().splitlines()) < 8


def test_a_size_that_is_squared_is_known_to_be_positive(tmp_path):
    body = """n = Shape(x) twice = Add(n, n) odd = Sub(twice, [1]) first = ConstantOfShape(odd)
        count = Mul(n, odd) ones = ConstantOfShape(count) out = Reshape(ones, count)"""
    graph = Graph(tmp_path, "float[n] x", body)
    graph.agrees(floats(3))
    assert graph.imported().count("R.check") == 1


def test_a_chain_of_run_time_reshapes_stays_small(tmp_path):
    steps = " ".join(f"u{i} = Reshape(x{i}, target) x{i + 1} = Relu(u{i})" for i in range(8))
    graph = Graph(tmp_path, "float[a, b] x0, int64[3] target", f"{steps} out = Neg(x8)")
    graph.agrees(floats(4, 6), integers([0, -1, 2]))
    lengths = [len(line) for line in graph.imported().splitlines()]
    assert max(lengths) < 2 * max(lengths[: len(lengths) // 2])


def test_one_size_from_data_leaves_the_others_known(tmp_path):
    body = "target = Concat<axis = 0>([1], d, [2]) y = Reshape(x, target) out = Squeeze(y)"
    Graph(tmp_path, "float[n] x, int64[1] d", body).agrees(floats(6), integers([3]))


def test_each_step_draws_new_random_values(tmp_path):
    body = """out = Loop<body = step (int64 i, bool go) => (bool again, float[3] drawn) {
            again = Identity(go) drawn = RandomUniform<shape = [3]>()
        }>(count, "")"""
    graph = Graph(tmp_path, "int64 count", body)
    assert np.unique(run(graph.module, {"count": integers(20)}, tmp_path)[0]).size == 60


def test_a_loop_that_starts_empty_with_its_number_as_a_vector(tmp_path):
    body = """empty = Slice(x, [0], [0])
        out, out_numbers = Loop<body = step (int64[1] i, bool go, float[?] v) =>
                (bool again, float[?] w, int64[1] number) {
            again = Identity(go) number = Identity(i) is_first = Equal(i, [0])
            w = If<then_branch = yes () => (float[?] a) { a = Neg(x) },
                   else_branch = no () => (float[?] b) { b = Add(v, x) }>(is_first)
        }>(count, "", empty)"""
    Graph(tmp_path, "float[3] x, int64 count", body).agrees(floats(3), integers(4))


def test_extreme_and_empty_operands(tmp_path):
    body = """out_first = Slice(x, [0], [9], [1], big) out_power = Pow(#-1.0, odd)
        none = Slice(big, [0], [0]) wide = Unsqueeze(odd, [0, 1]) out_scalar = Squeeze(wide, none)
        out_kept = Dropout(x, #0.5, trains) out_range = Range(odd, odd, #1)"""
    graph = Graph(tmp_path, 'float["?", "?"] x, int64[1] big, int64 odd, bool trains', body)
    for step in (2**57, 2**63 - 1):
        graph.agrees(floats(2, 3), integers([step]), integers(2**24 + 1), np.array(False))
    assert "training" in graph.error(floats(2, 3), integers([1]), integers(1), np.array(True))


def test_unsupported_operators_are_found_where_the_import_never_came(tmp_path):
    call = """c = Unheard(x) u = local.F(c)
        y = If<then_branch = yes () => (float[?] a) { a = Unseen(x) },
               else_branch = no () => (float[?] b) { b = Unknown(x) }>(x)"""
    model = with_functions(tmp_path, call, ["F (v) => (w) { w = Untold(v) }"])
    message = limber("compile", model, "-o", tmp_path / "m.lmb", status=1)
    assert [message.count(n) for n in ("Unheard", "Unseen", "Unknown", "Untold")] == [1] * 4
