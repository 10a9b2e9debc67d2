# Sorting is stable, and ranks NaN above every number.
#: let order = lambda x, axis=-1: np.argsort(x, axis, kind="stable")
#: let down = lambda x, axis=-1: np.lexsort((-x, ~np.isnan(x)), axis)
#: let at = lambda x, i, axis=-1: np.take_along_axis(x, i, axis)
#: let sorts = lambda x: (np.sort(x), at(x, down(x, 0), 0), order(x).astype("int32"), down(x))
#: let x = np.round(random(5, 37) * 4); x[1, [3, 20]] = np.nan; x[2, 0] = np.inf
#: run main(x) -> *sorts(x),
#: run main(x[:1, :16]) -> *sorts(x[:1, :16]),
#: run main(x[:, :0]) -> *sorts(x[:, :0]),
#: run top(x) -> at(x, down(x)[:, :3]), down(x)[:, :3].astype("int32"), order(x, 0)[:2]
#: run top(x[:, :2]) fails "k is 3", 2
#: let middle = order(x)[:, 18]; middle[1] = 20
#: run medians(x) -> x[range(5), middle], middle, np.float32([[np.nan]])
#: run medians(x[:, :0]) fails "no median"
#: run constant() -> array([1, 3, 6], "int32")
#: after decompose,fold-constants has "R.const([1, 3, 6]"
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(("m", "n"), "float32")):
        return (R.sort(x), R.sort(x, axis=0, descending=True), R.argsort(x),
                R.argsort(x, descending=True, dtype="int64"))

    @R.function
    def top(x: R.Tensor(("m", "n"), "float32")):
        return (R.topk(x, 3), R.topk(x, 2, 0, "indices", largest=False, dtype="int64"))

    @R.function
    def medians(x: R.Tensor(("m", "n"), "float32")):
        return (R.median(x, axis=1), R.median(x, keepdims=True))

    @R.function
    def constant():
        return R.cumsum(R.sort(R.const([3, 1, 2], "int32")))
