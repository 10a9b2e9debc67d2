// The builtin that makes random operators differ from call to call. Kernels keep no state: each
// random element is a hash of its position and of a key, which is drawn here.
#include <sys/random.h>

#include <cerrno>
#include <cstring>

#include "builtins/families.h"

namespace limber::builtins {

// (stream, seed or none). The key is two words: the seed, and the number of the draw. The system is
// asked at every draw without a seed, so that even a process that has been forked differs.
Value RandomKey(CallContext& context, const Arguments& arguments) {
  Value key = NewTensor(context, DType::kUInt64, {2});
  if (!key.is_tensor()) return {};
  auto* words = static_cast<uint64_t*>(key.data());
  const uint64_t stream = arguments[0].integer();
  words[1] = context.CountDraw(stream);
  if (arguments[1].is(Kind::kInt)) {
    words[0] = arguments[1].integer();
  } else if (const std::optional<uint64_t> seed = context.random_seed()) {
    words[0] = *seed ^ stream;
  } else if (getentropy(words, sizeof *words) != 0) {
    return context.Fail(absl::UnavailableError(
        absl::StrFormat("the system gives no random numbers: %s", std::strerror(errno))));
  }
  return key;
}

}  // namespace limber::builtins
