# A point that lies halfway between two pixels goes where its rule says, at every pair of sizes.
#: let image = lambda n: np.arange(n, dtype="int32").reshape(1, 1, 1, n)
#: let twice = lambda n, m: (2 * np.arange(m) + 1) * n
#: let even = lambda n, m: np.round((twice(n, m) - m) / (2 * m)).astype("int64")
#: let picks = lambda n, m: [image(n)[..., i] for i in ((twice(n, m) - 1) // (2 * m), twice(n, m) // (2 * m), even(n, m))]
#: run main(image(14), shape(19)) -> *picks(14, 19),
#: run main(image(2), shape(41)) -> *picks(2, 41),
#: run main(image(26), shape(11)) -> *picks(26, 11),
#: run main(image(62), shape(59)) -> *picks(62, 59),
@R.function
def main(x: R.Tensor((1, 1, 1, "n"), "int32"), size: R.Shape(["m"])):
    m = T.int64()
    return (R.image.resize2d(x, (1, m), method="nearest_neighbor", rounding_method="round_prefer_floor"),
            R.image.resize2d(x, (1, m), method="nearest_neighbor", rounding_method="round_prefer_ceil"),
            R.image.resize2d(x, (1, m), method="nearest_neighbor"))
