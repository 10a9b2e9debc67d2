# Rows have any bounds, in any order of sequences. What no row sees is never used.
#: let q, k, v = random(6, 2, 3), random(4, 1, 3, 6), random(4, 1, 6, 3)
#: let k[3], v[3], v[0, 0, 5] = np.nan, np.nan, np.nan
#: let table, ints = array([[2, -1, 0], [1, 2, 3]], "int32"), lambda *values: array(values, "int32")
#: let sequences, begins, ends = ints(0, 0, 1, 1, 1, 0), ints(1, 13, 0, 7, 9, 12), ints(4, 17, 12, 8, 2, 13)
#: let def gather(pages, s, b, e): return pages[table[s], 0].reshape(-1, 3)[b:e]
#: let def attend(x, *row): w = np.exp(x @ gather(k.swapaxes(2, 3), *row).T / 2); return w @ gather(v, *row) / np.maximum(w.sum(1, keepdims=True), 1e-30)
#: run main(q, k, v, table, sequences, begins, ends) -> np.stack([*map(attend, q, sequences, begins, ends)])
#: run main(q, k, v, table, sequences + 1, begins, ends) fails "the sequences", 2
#: run main(q, k, v, table, sequences, begins, ends + 3) fails "the pages", -1
#: run main(q, k, v, table, sequences, begins - 1, ends) fails "a sequence's pages", -1
@R.function
def main(
    q: R.Tensor(("n", 2, 3), "float32"),
    k: R.Tensor(("p", 1, 3, 6), "float32"),
    v: R.Tensor(("p", 1, 6, 3), "float32"),
    table: R.Tensor(("s", "w"), "int32"),
    sequences: R.Tensor(("n",), "int32"),
    begins: R.Tensor(("n",), "int32"),
    ends: R.Tensor(("n",), "int32"),
):
    return R.nn.paged_attention(q, k, v, table, sequences, begins, ends, 0.5)
