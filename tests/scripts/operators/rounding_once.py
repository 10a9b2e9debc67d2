# An operator of several steps gives a float16 answer that fits, even if a step would not.
#: let x, bias = array([[200, 200]], "float16"), array([-40000], "float16")
#: run main(x, bias) -> array([[40000]], "float16"), array([[40000, 40000]], "float16")
@R.function
def main(x: R.Tensor((1, 2), "float16"), bias: R.Tensor((1,), "float16")):
    return (R.linear(x, x, bias), R.ewise_fma(x, R.add(x, x), bias))
