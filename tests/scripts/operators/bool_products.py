# A product of bools holds where all its factors do.
#: let x, y = random(4, 19) > -1, random(19) > 0
#: run main(x, y) -> x & y, x.all(0), np.logical_and.accumulate(x, 1), np.outer(y, y)
#: run main(x[:0], y) -> x[:0], np.ones(19, "bool"), x[:0], np.outer(y, y)
@R.function
def main(x: R.Tensor(("m", "n"), "bool"), y: R.Tensor(("n",), "bool")):
    return (R.multiply(x, y), R.prod(x, axis=0), R.cumprod(x, axis=1), R.outer(y, y))
