# What sharing_test.cc shares: a weight, parallel kernels, a closure, a result of no fixed size
# and a KV cache.
Rows = R.Tensor(dtype="float32", ndim=2)

@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(("n", 4), "float32")):
        @R.function
        def scale(y: Rows) -> Rows:
            return y * R.const([1, 2, 3, 4], "float32")

        return R.sum(scale(R.exp(x - x) * x), axis=1), R.unique(x), scale

    @R.function(pure=False)
    def new_cache(x: R.Tensor):
        return R.call_packed("vm.builtin.attention_kv_cache_create", x, R.shape([1]), 0)

    @R.function(pure=False)
    def refill(cache: R.Any, x: R.Tensor):
        R.call_packed("vm.builtin.attention_kv_cache_array_clear", (cache,))
        R.call_packed("vm.builtin.attention_kv_cache_append", cache, x)
        R.call_packed("vm.builtin.attention_kv_cache_append", cache, x)
        return R.call_packed("vm.builtin.attention_kv_cache_view", cache)
