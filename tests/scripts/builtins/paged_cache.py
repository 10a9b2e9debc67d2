# Forked sequences share pages until one is written, and attention reads each one's own keys.
#: let q, k, v = random(73, 2, 8), random(73, 1, 8), random(73, 1, 8)
#: let def attend(row, keys): weights = np.exp(q[row] @ k[keys, 0].T); return weights @ v[keys, 0] / weights.sum(1, keepdims=True)
#: let forked = [attend(70, [*range(71)]), attend(71, [*range(66), 71]), attend(72, [*range(66), 71, 72])]
#: tolerance 1e-4
#: run fork(q, k, v, 192) -> np.stack(forked).astype("float32"), array([70, 66, 67], "int32"), np.int64(0), np.int64(139), np.int64(2), np.bool_(True)
#: run fork(q, k, v, 128) fails "KV cache is full", "2 pages of 64 tokens"
#: run misuse(7, 1, 0) fails "has no sequence 7"
#: run misuse(0, 101, 0) fails "cannot take 101 more", "context is 100"
#: run misuse(0, 2, 3) fails "cannot pop 3 tokens from a sequence of 2"
@I.ir_module
class Module:
    @R.function(private=True, pure=False)
    def step(cache: R.Any, q: R.Tensor(("n", 2, 8), "float32"), k: R.Tensor(("n", 1, 8), "float32"), v: R.Tensor(("n", 1, 8), "float32")):
        s, w, p = T.int64(), T.int64(), T.int64()
        positions = R.call_packed("vm.builtin.attention_kv_cache_get_query_positions", cache, ty_args=R.Tensor((n,), "int32"))
        table = R.match_cast(
            R.call_packed("vm.builtin.paged_kv_cache_get_page_table", cache),
            R.Tuple(R.Tensor((s, w), "int32"), R.Tensor((n,), "int32"), R.Shape([p])),
        )
        pages = R.call_packed(
            "vm.builtin.paged_kv_cache_write", cache, 1, k, v,
            ty_args=R.Tuple(R.Tensor((p, 1, 8, 64), "float32"), R.Tensor((p, 1, 64, 8), "float32")),
        )
        mixed = R.nn.paged_attention(q, pages[0], pages[1], table[0], table[1], R.zeros_like(positions), positions + R.const(1, "int32"), 1.0)
        R.call_packed("vm.builtin.kv_state_end_forward", cache)
        return (mixed, positions)

    @R.function(pure=False)
    def fork(q: R.Tensor((73, 2, 8), "float32"), k: R.Tensor((73, 1, 8), "float32"), v: R.Tensor((73, 1, 8), "float32"), capacity: R.Prim("int64")):
        cache = R.call_packed("vm.builtin.paged_kv_cache_create", R.shape([2, 1, 8]), R.dtype("float32"), 100, capacity)
        R.call_packed("vm.builtin.kv_state_add_sequence", cache, 5)
        R.call_packed("vm.builtin.kv_state_begin_forward", cache, R.shape([5]), R.shape([70]))
        first = Module.step(cache, R.strided_slice(q, [0], [0], [70]), R.strided_slice(k, [0], [0], [70]), R.strided_slice(v, [0], [0], [70]))
        R.call_packed("vm.builtin.kv_state_fork_sequence", cache, 5, 6, -1)
        R.call_packed("vm.builtin.kv_state_popn", cache, 6, 4)
        R.call_packed("vm.builtin.kv_state_begin_forward", cache, R.shape([5, 6]), R.shape([1, 2]))
        second = Module.step(cache, R.strided_slice(q, [0], [70], [73]), R.strided_slice(k, [0], [70], [73]), R.strided_slice(v, [0], [70], [73]))
        free = R.call_packed("vm.builtin.attention_kv_cache_get_num_available_pages", cache)
        length = R.call_packed("vm.builtin.attention_kv_cache_get_total_sequence_length", cache)
        R.call_packed("vm.builtin.kv_state_remove_sequence", cache, 5)
        R.call_packed("vm.builtin.kv_state_popn", cache, 6, 4)
        freed = R.call_packed("vm.builtin.attention_kv_cache_get_num_available_pages", cache)
        R.call_packed("vm.builtin.kv_state_clear", cache)
        is_empty = R.call_packed("vm.builtin.attention_kv_cache_empty", cache)
        return (second, free, length, freed, is_empty)

    @R.function(pure=False)
    def misuse(sequence: R.Prim(value="i"), count: R.Prim(value="c"), popped: R.Prim("int64")):
        cache = R.call_packed("vm.builtin.paged_kv_cache_create", R.shape([1, 1, 8]), R.dtype("float16"), 100, 0)
        R.call_packed("vm.builtin.kv_state_add_sequence", cache, 0)
        R.call_packed("vm.builtin.kv_state_begin_forward", cache, R.shape([i]), R.shape([c]))
        R.call_packed("vm.builtin.kv_state_end_forward", cache)
        R.call_packed("vm.builtin.kv_state_popn", cache, 0, popped)
        return count
