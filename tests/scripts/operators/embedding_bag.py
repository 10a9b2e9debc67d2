# Bags of rows are summed, averaged or maximised, and an empty bag gives zeros.
#: let table, factors = random(6, 19), random(5)
#: let indices, bounds = array([1, 5, 5, 0, 2], "int64"), array([0, 3, 3, 5], "int64")
#: let rows, none = table[indices], np.zeros(19, "float32")
#: let scaled = rows * factors[:, None]
#: let sums = np.stack([scaled[:3].sum(0), none, scaled[3:].sum(0)])
#: let means = np.stack([rows[0], none, rows[3:].mean(0)])
#: let greatest = np.stack([rows[:3].max(0), none, rows[3:].max(0)])
#: run main(table, indices, bounds, factors) -> sums, means, greatest
#: run main(table, indices + 1, bounds, factors) fails "index 6"
#: run main(table, indices, bounds + 1, factors) fails "a bag from 4 to 6"
@R.function
def main(
    table: R.Tensor((6, "width"), "float32"),
    indices: R.Tensor(("n",), "int64"),
    bounds: R.Tensor(("m",), "int64"),
    factors: R.Tensor(("n",), "float32"),
):
    sums = R.nn.embedding_bag(table, indices, bounds, factors=factors)
    means = R.nn.embedding_bag(table, indices, bounds, "mean", skipped=5)
    return sums, means, R.nn.embedding_bag(table, indices, bounds, "max")
