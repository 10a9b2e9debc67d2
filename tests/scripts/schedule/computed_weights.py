# A product of bytes whose right factor reads no memory is not taken for packed weights.
#: let x = random(5, 8, dtype="uint8")
#: run main(x) -> (x @ (np.arange(8)[:, None] // 4 + np.arange(128) // 64)).astype("int32")
@I.ir_module
class Module:
    @T.prim_func
    def product(x: T.Buffer((5, 8), "uint8"), y: T.Buffer((5, 128), "int32")):
        for i, j in T.grid(5, 128):
            y[i, j] = T.sum(T.Cast("int32", x[i, k]) * T.Cast("int32", T.Cast("int8", k // 4 + j // 64)) for k in range(8))

    @R.function
    def main(x: R.Tensor((5, 8), "uint8")):
        return R.call_tir(Module.product, (x,), R.Tensor((5, 128), "int32"))
