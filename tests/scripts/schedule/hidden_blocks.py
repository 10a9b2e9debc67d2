# Skipping the blocks that a mask hides changes no result, even where an operand is not finite.
#: let q, k, v = random(1, 40, 1, 4), random(1, 300, 1, 4), random(1, 300, 1, 4)
#: let age = np.arange(40)[:, None] * 7 - np.arange(300)
#: let window, least = (age >= 0) & (age < 20), np.finfo("float32").min
#: let def attend(bias, v=v): s = q[0, :, 0] @ k[0, :, 0].T / 2 + bias; w = np.exp(s - s.max(1, keepdims=True)); return (w @ v[0, :, 0] / w.sum(1, keepdims=True))[None, :, None]
#: let hiding, holed = np.where(window, 0, -np.inf).astype("float32"), np.where(window | (age == -200), 0, least).astype("float32")
#: let holed[3], spoilt = least, np.where(np.arange(300)[:, None, None] == 299, np.float32("nan"), v)
#: run main(q, k, v, hiding) -> attend(hiding)
#: run main(q, k, v, holed) -> attend(holed)
#: run main(q, k, spoilt, hiding) -> attend(hiding, spoilt)
#: after decompose,fuse-attention,legalize,schedule has "any_seen"
@R.function
def main(
    q: R.Tensor((1, "n", 1, 4), "float32"),
    k: R.Tensor((1, "m", 1, 4), "float32"),
    v: R.Tensor((1, "m", 1, 4), "float32"),
    bias: R.Tensor(("n", "m"), "float32"),
):
    return R.nn.attention(q, k, v, bias)
