# Long sums keep their small terms. After a first term of 2**24, a plain float32 sum drops each 1.
# These lose only the ones that share a block with it.
#: tolerance 1e-4
#: let n = 120_000
#: let def heavy(*shape, dtype="float32"): x = np.ones(shape, dtype); x[0] = 2**24; return x
#: let total = np.float32(2**24 + n)
#: run columns(heavy(n, 5)) -> np.full(5, total), np.full(5, total / n)
#: run everything(heavy(n, 2)) -> 2 * total
#: run running(heavy(n, 1)) -> np.float32(2**24 + np.arange(n))[:, None], np.float32(2**24 - 1 + np.arange(n)) * (np.arange(n) > 0)
#: run product(heavy(n, 4).T.copy(), np.ones((n, 4), "float32")) -> np.full((4, 4), total)
#
# A carry leaves infinities and NaN as they are.
#: let x = np.ones((1000, 5), "float32"); x[3, :3] = np.inf, -np.inf, np.nan; x[[300, 700], 3] = np.inf, -np.inf
#: let special = np.float32([np.inf, -np.inf, np.nan, np.nan, 1000])
#: run columns(x) -> special, special / 1000
#: run running(x[:, :1].copy()) -> np.cumsum(x[:, :1], 0), np.append(np.float32(0), np.cumsum(x[:-1, 0]))
@I.ir_module
class Module:
    @R.function
    def columns(x: R.Tensor(("n", "m"), "float32")):
        return R.sum(x, axis=0), R.mean(x, axis=0)

    @R.function
    def everything(x: R.Tensor(("n", "m"), "float32")):
        return R.sum(x)

    @R.function
    def running(x: R.Tensor(("n", "m"), "float32")):
        return R.cumsum(x, axis=0), R.cumsum(x, exclusive=True)

    @R.function
    def product(a: R.Tensor(("n", "k"), "float32"), b: R.Tensor(("k", "m"), "float32")):
        return R.matmul(a, b)
