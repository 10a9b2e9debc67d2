# Memory that a program reads before writing it holds zeros. Each function first sorts three times,
# so that the place which it is then given has just held other values.
#: let x = random(300)
#: let s = np.sort(x)
#: run accumulated(x) -> s * 2
#: run positives(x) -> np.maximum(s, 0) + s
#: run scratch(x) -> s * 2
#: run allocated(x) -> s * 2
#: run both_ways(x) -> s * 3
#: run accumulated(x[:0]) -> x[:0]
#
# A kernel that is also called directly keeps the form that adds to its operand.
#: after clear-unwritten has "add_to_from_zeros", "vm.builtin.clear"
@I.ir_module
class Module:
    @T.prim_func(private=True)
    def add_to[n](x: T.Buffer((n,), "float32"), out: T.Buffer((n,), "float32")):
        for i in range(n):
            out[i] += x[i]

    @T.prim_func(private=True)
    def keep_positives[n](x: T.Buffer((n,), "float32"), out: T.Buffer((n,), "float32")):
        for i in range(n):
            if x[i] > 0:
                out[i] = x[i]

    @T.prim_func(private=True)
    def through_scratch[n](x: T.Buffer((n,), "float32"), out: T.Buffer((n,), "float32")):
        large = T.alloc_buffer((n,), "float32")
        for i in range(n):
            small = T.alloc_buffer((2,), "float32")
            small[0] += x[i]
            large[i] += small[0] + small[1]
            out[i] = large[i]

    @R.function
    def accumulated(x: R.Tensor(("n",), "float32")):
        s = R.sort(R.sort(R.sort(x), descending=True))
        return R.call_tir(Module.add_to, (s,), out_ty=R.Tensor((n,), "float32")) + s

    @R.function
    def positives(x: R.Tensor(("n",), "float32")):
        s = R.sort(R.sort(R.sort(x), descending=True))
        return R.call_tir(Module.keep_positives, (s,), out_ty=R.Tensor((n,), "float32")) + s

    @R.function
    def scratch(x: R.Tensor(("n",), "float32")):
        s = R.sort(R.sort(R.sort(x), descending=True))
        return R.call_tir(Module.through_scratch, (s,), out_ty=R.Tensor((n,), "float32")) + s

    @R.function
    def allocated(x: R.Tensor(("n",), "float32")):
        s = R.sort(R.sort(R.sort(x), descending=True))
        total = R.builtin.alloc_tensor((n,), "float32")
        Module.add_to(s, total)
        return total + s

    @R.function
    def both_ways(x: R.Tensor(("n",), "float32")):
        s = R.sort(R.sort(R.sort(x), descending=True))
        total = R.call_tir(Module.add_to, (s,), out_ty=R.Tensor((n,), "float32"))
        Module.add_to(s, total)
        return total + s
