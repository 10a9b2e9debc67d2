# Results near the smallest float32 are not flushed to 0. Their logarithms make the test relative.
#: tolerance 1e-4
#: let x = np.float32([0, -86, -87, -88, -89, -92, -1e9, -np.inf] * 3)
#: let wide = np.where(x < -1000, -np.inf, x)
#: let def log_of(y): return np.float32(np.log(y, out=np.full(y.shape, -np.inf), where=y > 0))
#: let e = np.exp(np.float64(x))
#: run main(x) -> wide, log_of(e / e.sum()), log_of(e / (1 + e))
#: let y = np.float32([-88, -89, -90, -91])
#: run silu(y) -> log_of(-y * np.exp(np.float64(y)))
@I.ir_module
class Module:
    @R.function
    def main(x: R.Tensor(("n",), "float32")):
        return R.log(R.exp(x)), R.log(R.nn.softmax(x)), R.log(R.sigmoid(x))

    @R.function
    def silu(x: R.Tensor(("n",), "float32")):
        return R.log(-R.nn.silu(x))
