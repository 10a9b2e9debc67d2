# A scatter or an in-place kernel writes to its operand only if nothing else can see that.
#: let x, i, u = random(4), array([1], "int64"), array([9], "float32")
#: let def written(y, at=1): return np.where(np.arange(4) == at, u, y)
#: run temporary(x, i, u) -> written(-x) + np.float32(1)
#: run read_later(x, i, u) -> written(-x), -x.reshape(2, 2)
#: run in_a_tuple(x, i, u) -> written(-x), -x
#: run loop(x, u) -> np.where(np.arange(4) > 0, u, -x), -x, np.where(np.arange(4) > 0, u, x)
#: run two_outputs(x) -> written(-x), -x
#: bytecode has "scatter_elements_in_place", "increment_in_place", "ensure_unshared"
Vector = R.Tensor((4,), "float32")
Index = R.Tensor((1,), "int64")
Update = R.Tensor((1,), "float32")


@I.ir_module
class Module:
    @T.prim_func
    def increment(a: T.Buffer((4,), "float32")):
        for k in range(4):
            a[k] = a[k] + T.float32(1)

    @R.function
    def temporary(x: Vector, i: Index, u: Update):
        y = R.scatter_elements(-x, i, u)
        return R.call_tir_inplace(Module.increment, (y,), [0], Vector)

    @R.function
    def read_later(x: Vector, i: Index, u: Update):
        y = -x
        view = R.reshape(y, (2, 2))
        return (R.scatter_elements(y, i, u), view)

    @R.function(pure=False)
    def in_a_tuple(x: Vector, i: Index, u: Update):
        y = -x
        pair = R.call_packed("vm.builtin.make_tuple", y, y, ty_args=R.Tuple(Vector, Vector))
        return (R.scatter_elements(y, i, u), pair[0])

    @R.function(private=True)
    def fill(y: Vector, i: Index, u: Update) -> Vector:
        if R.sum(i) > R.const(0, "int64"):
            result = Module.fill(R.scatter_elements(y, i, u), i - R.const(1, "int64"), u)
        else:
            result = y
        return result

    @R.function
    def loop(x: Vector, u: Update):
        y = -x
        last = R.const([3], "int64")
        return (Module.fill(y, last, u), y, Module.fill(x, last, u))

    @T.prim_func
    def keep_old(a: T.Buffer((4,), "float32"), new: T.Buffer((4,), "float32"), old: T.Buffer((4,), "float32")):
        for i in range(4):
            old[i] = a[i]
        for i in range(4):
            new[i] = old[i]
        new[1] = T.float32(9)

    @R.function
    def two_outputs(x: Vector):
        return R.call_tir(Module.keep_old, (-x,), [Vector, Vector])
