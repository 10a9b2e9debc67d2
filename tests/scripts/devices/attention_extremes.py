# Attention gives an average of values, which fits however large they are.
#: after decompose,fuse-attention has "softmax_matmul"
#: let def full(rows, value): return np.full((rows, 4), value, "float32")
#: run main(full(1, 0), full(300, 0), full(300, 3e38)) -> full(1, 3e38)
#: run main(full(40, 0), full(300, 0), full(300, -3e38)) -> full(40, -3e38)
#: run main(full(40, 0), full(1, 0), full(1, 3.4e38)) -> full(40, 3.4e38)
#
# A weight of exp(-87) still counts.
#: let keys, values = full(2, 0), full(2, 0); keys[1, 0], values[1] = -87, 1e38
#: run main(full(1, 1), keys, values) -> full(1, np.exp(-87.0) * 1e38)
#: run main(full(9, 1), keys, values) -> full(9, np.exp(-87.0) * 1e38)
@R.function
def main(q: R.Tensor(("n", 4), "float32"), k: R.Tensor(("m", 4), "float32"), v: R.Tensor(("m", 4), "float32")):
    return R.matmul(R.nn.softmax(R.matmul(q, R.permute_dims(k))), v)
