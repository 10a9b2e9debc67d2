# TVM's way to make a paged cache is refused by name, with Limber's in its place.
@R.function(pure=False)
def main(layout: R.Any):
    return R.call_packed("vm.builtin.paged_attention_kv_cache_create", layout)  #: error "vm.builtin.paged_kv_cache_create"
